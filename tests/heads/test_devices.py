"""A model spread over two devices. Torch's fake tensors stand in for GPUs: they have a device, and no values."""

import pytest
import torch
from accelerate.hooks import attach_align_device_hook_on_blocks
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from acts_ray.heads.model import attention
from acts_ray.heads.model.anatomy import Edit
from acts_ray.heads.model.observers import Induction, Picture
from acts_ray.heads.model.step import Prefix, Row, Step
from acts_ray.heads.model.subject import Subject
from heads.tiny import HEADS, LAYERS, VOCABULARY, tiny_model

FIRST, SECOND = torch.device("lazy", 0), torch.device("lazy", 1)


class OneDevicePerCall(TorchFunctionMode):
    """Fake tensors refuse to mix devices, except in indexing. GPUs refuse that too."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in ("__getitem__", "__setitem__"):
            devices = {each.device for each in tree_leaves(args) if isinstance(each, torch.Tensor)}
            assert not {FIRST, SECOND} <= devices, "indexing mixes devices"
        return function(*args, **kwargs or {})


def spread(model):
    """As `device_map` does it: whole layers to each GPU, and accelerate's hooks to move their inputs."""
    places = {"model.embed_tokens": FIRST, "model.rotary_emb": SECOND, "model.norm": SECOND, "lm_head": SECOND}
    places |= {f"model.layers.{layer}": FIRST if layer < 2 else SECOND for layer in range(LAYERS)}
    for name, device in places.items():
        for module in model.get_submodule(name).modules():
            for own in module._parameters, module._buffers:
                own.update({key: torch.empty(old.shape, device=device) for key, old in own.items() if old is not None})
    attach_align_device_hook_on_blocks(model, places | {"": FIRST}, dict.fromkeys(places, False))
    return model


def test_no_step_mixes_the_tensors_of_two_devices():
    model = tiny_model("llama")
    model.set_attn_implementation(attention.NAME)
    edit, query = Edit(((0, 1), (3, 2)), ((1, 5), (2, 5))), (5, 6, 5)
    with FakeTensorMode(), OneDevicePerCall():
        subject = Subject(spread(model))
        assert subject.token_bytes() == dict.fromkeys([FIRST, SECOND], 2 * 2 * 2 * 8 * 4)
        cache = [torch.zeros(2, 4, 2, 8, 8, device=device) for device in subject.devices]
        prefix, induction, picture = Prefix(2), Induction((3, 4, *query)), Picture(edit.heads, 5)
        subject.forward(Step([Row(prefix=Prefix(0), new=(3, 4), edit=edit, fills=prefix)], cache))
        donor = Row(prefix=prefix, new=query, slot=0, observer=induction)
        rows = [
            donor,
            Row(prefix=prefix, new=query, slot=1, edit=edit, donor=donor, speaks=True, record=True, observer=picture),
        ]
        for _ in "the query", "one more token":
            step = Step(rows, cache)
            assert subject.forward(step).shape == (1, VOCABULARY)
            assert [norms.device for norms in step.norms] == [FIRST, FIRST, SECOND, SECOND]
            for row in rows:
                row.done, row.new, row.observer = row.done + len(row.new), (7,), None
        assert (induction.scores().shape, picture.weights().shape) == ((LAYERS, HEADS), (3, 5))
        with pytest.raises(RuntimeError, match="device"):
            step.norms[0] + step.norms[-1]
