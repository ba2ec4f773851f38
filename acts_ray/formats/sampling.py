"""How tokens are drawn."""

from typing import NamedTuple

from acts_ray.support.hashing import later_fields

_FIRST_FIELDS = ("temperature", "top_p", "top_k", "min_p")


class Sampling(NamedTuple):
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0  # 0: no limit
    min_p: float = 0.0

    def key(self) -> list[object]:
        """What ids hash of it. A field that is added changes no id while it has its default."""
        values = self._asdict()
        return [*(values[name] for name in _FIRST_FIELDS), *later_fields(values, self._field_defaults, _FIRST_FIELDS)]


GREEDY = Sampling(temperature=0.0)
