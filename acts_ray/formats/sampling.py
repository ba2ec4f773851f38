"""How tokens are drawn."""

from typing import NamedTuple

from acts_ray.support.hashing import later_fields

_FIRST_FIELDS = ("temperature", "top_p", "top_k", "min_p")
PENALTIES = ("presence_penalty", "repetition_penalty")


class Sampling(NamedTuple):
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0  # 0: no limit
    min_p: float = 0.0
    presence_penalty: float = 0.0  # is taken off the logit of each token that the reply already has
    repetition_penalty: float = 1.0  # shrinks the logit of each token that the prompt or the reply has

    def key(self) -> list[object]:
        """Give what ids hash of it. A field that is added changes no id while it has its default."""
        if self[len(_FIRST_FIELDS) :] == GREEDY[len(_FIRST_FIELDS) :]:  # this runs for each branch
            return list(self[: len(_FIRST_FIELDS)])
        values = self._asdict()
        return [*(values[name] for name in _FIRST_FIELDS), *later_fields(values, self._field_defaults, _FIRST_FIELDS)]

    def describe(self) -> dict[str, float]:
        """Give the mapping that a job file would have, without the penalties that are off."""
        defaults = self._field_defaults
        return {key: value for key, value in self._asdict().items() if key in _FIRST_FIELDS or value != defaults[key]}


GREEDY = Sampling(temperature=0.0)
