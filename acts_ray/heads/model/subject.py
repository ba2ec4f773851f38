"""A model with hooks on every output projection and MLP.

A head's contribution is its slice of the projection's input times its slice of the weights. So to replace or zero the
slice is to replace or zero the contribution, and no tensor of contributions is ever made.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from acts_ray.engines.torch.attention import without_cudnn
from acts_ray.heads.model.anatomy import ANATOMIES, Edit, Shape, refusal
from acts_ray.heads.model.step import Step
from acts_ray.support.errors import ActsError


class Subject:
    """`model` must have been loaded with the attention that `heads.attention` registers."""

    def __init__(self, model: Any) -> None:
        if reason := refusal(model.config):
            raise ActsError(reason)
        anatomy = ANATOMIES[model.config.model_type]
        self.model, self.shape = model, Shape.of(model.config)
        blocks = model.get_submodule(anatomy.blocks)
        self.projections = [block.get_submodule(anatomy.projection) for block in blocks]
        self.devices = [projection.weight.device for projection in self.projections]
        self._step: Step | None = None
        self._columns = lru_cache(256)(self._find_columns)
        self._grams = []
        for layer, block in enumerate(blocks):
            weights = self.head_weights(layer).float()
            self._grams.append(weights @ weights.mT)
            self.projections[layer].register_forward_pre_hook(partial(self._at_heads, layer))
            block.get_submodule(anatomy.mlp).register_forward_hook(partial(self._at_mlp, layer))

    def head_weights(self, layer: int) -> Tensor:
        """[head, head dimension, hidden dimension]"""
        projection = self.projections[layer]
        weight = projection.weight.detach()
        by_input = weight.T if isinstance(projection, torch.nn.Linear) else weight  # GPT-2 stores it transposed
        return by_input.unflatten(0, (self.shape.heads, -1))

    def norms(self, layer: int, inputs: Tensor) -> Tensor:
        """Of each head's contribution, as [token, head]. For inputs z, |zW|² is z(WWᵀ)zᵀ, a small product."""
        slices = inputs.float().unflatten(-1, (self.shape.heads, -1)).transpose(0, 1)
        return torch.linalg.vecdot(slices @ self._grams[layer], slices).clamp_(min=0).sqrt_().T

    def token_bytes(self) -> dict[torch.device, int]:
        """What one token's keys and values take on each device."""
        each = 2 * self.shape.key_heads * self.shape.head_size * self.model.dtype.itemsize
        return {device: layers * each for device, layers in Counter(self.devices).items()}

    @torch.no_grad()
    def forward(self, step: Step) -> Tensor:
        """The logits of the step's `speakers`."""
        self._step, device = step, self.model.get_input_embeddings().weight.device
        try:
            with without_cudnn():
                return self.model(
                    input_ids=torch.tensor([step.tokens], device=device),
                    position_ids=torch.tensor([step.positions], device=device),
                    # A tensor would be moved to the first GPU, and the last one could not index with it.
                    logits_to_keep=step.lasts(step.speakers),
                    use_cache=False,
                    step=step,
                ).logits[0]
        finally:
            self._step = None

    def _at_heads(self, layer: int, _: object, inputs: tuple[Tensor]) -> None:
        if step := self._step:
            values = inputs[0][0]
            self._intervene(step, "heads", layer, values)
            if step.recorded:
                step.norms.append(self.norms(layer, values[step.on(values.device).recorded]))

    def _at_mlp(self, layer: int, _: object, __: object, output: Tensor) -> None:
        if self._step:
            self._intervene(self._step, "mlp", layer, output[0])

    def _intervene(self, step: Step, site: str, layer: int, values: Tensor) -> None:
        for edit, targets, sources in step.on(values.device).changes:
            if (columns := self._columns(edit).get((site, layer))) is not None:
                values[targets, columns] = 0 if sources is None else values[sources, columns]

    def _find_columns(self, edit: Edit) -> dict[tuple[str, int], Tensor]:
        found: dict[tuple[str, int], list[int]] = {}
        sites: Sequence[tuple[str, Any, int]] = ("heads", edit.heads, self.shape.head_size), ("mlp", edit.mlp, 1)
        for site, parts, size in sites:
            for layer, index in parts:
                found.setdefault((site, layer), []).extend(range(index * size, (index + 1) * size))
        return {key: torch.tensor(columns, device=self.devices[key[1]]) for key, columns in found.items()}
