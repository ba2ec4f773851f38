"""Recording, patching and ablation, against transformers' own pass, in every architecture that is accepted."""

from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from acts_ray.heads.model.anatomy import ANATOMIES, Edit
from acts_ray.heads.model.batcher import HeadTrial, Prompt
from acts_ray.heads.model.observers import Induction, Picture
from heads.tiny import HEADS, LAYERS, Reference, batcher_of, tiny_model, tokens

FEW, MANY, QUERY = tokens(7, 1), tokens(23, 2), tokens(6, 3)
SOME = Edit(heads=((0, 1), (1, 0), (1, 3), (3, 2)))  # 1.0 and 1.3 have different key heads
MLP = Edit(mlp=tuple((layer, dimension) for layer in (0, 2) for dimension in range(1, 32, 3)))
EVERY = Edit(tuple((layer, head) for layer in range(LAYERS) for head in range(HEADS)))
CLOSE = {"rtol": 1e-3, "atol": 1e-3}


@pytest.fixture(scope="module", params=sorted(ANATOMIES))
def tiny(request, tmp_path_factory):
    model, folder = tiny_model(request.param), tmp_path_factory.mktemp(request.param)
    model.save_pretrained(folder)
    return SimpleNamespace(reference=Reference(model), batcher=batcher_of(folder), folder=folder)


def run(batcher, *trials):
    batcher.run(trials)
    return trials


def trial(prefix=FEW, query=QUERY, count=5, **settings):
    return HeadTrial(prompt=Prompt(prefix, query), max_tokens=count, record=True, **settings)


def assert_same(found, expected):
    reply, norms = (expected.reply, expected.norms) if isinstance(expected, HeadTrial) else expected
    assert found.reply == reply
    assert_close(found.norms, norms, **CLOSE)


def differ(a, b):
    return not torch.allclose(a.norms, b.norms, rtol=0.01)


def test_the_architectures_are_those_promised():
    assert set(ANATOMIES) >= {"llama", "qwen2", "qwen3", "mistral", "mixtral", "smollm3", "gpt2"}


def test_contributions_sum_to_the_blocks_output_less_its_bias(tiny):
    subject, found = tiny.batcher.subject, tiny.reference.run(MANY)
    for layer, inputs in found["inputs"].items():
        weights, bias = subject.head_weights(layer), tiny.reference.projections[layer].bias
        contributions = torch.einsum("thd,hdo->tho", inputs.unflatten(1, (HEADS, -1)), weights.cpu())
        assert_close(contributions.sum(1), found["attention"][layer] - (0 if bias is None else bias), **CLOSE)
        assert_close(subject.norms(layer, inputs.to(weights.device)).cpu(), contributions.norm(dim=-1), **CLOSE)


def test_norms_are_means_over_the_reply_and_the_batch_changes_none(tiny):
    """Rows of unlike lengths pad each other's keys, and later rows take over slots that earlier ones have filled."""
    prompts = [(prefix, tokens(1 + 4 * n, n), 1 + n % 5) for n, prefix in enumerate([MANY, (), FEW] * 3)]
    alone = [run(tiny.batcher, trial(*prompt))[0] for prompt in prompts]
    for each in alone:
        assert_same(each, tiny.reference.decode(each.prompt, each.max_tokens))
    for batcher in tiny.batcher, batcher_of(tiny.folder, slots=3):
        for together, each in zip(run(batcher, *(trial(*p) for p in prompts[::-1])), alone[::-1], strict=True):
            assert_same(together, each)


def test_patching_from_an_identical_run_changes_nothing(tiny):
    same, other = Prompt(FEW, QUERY), Prompt(MANY, QUERY)
    patches = [trial(edit=edit, donor=same) for edit in (SOME, MLP, EVERY)]
    plain, changed, *_ = run(tiny.batcher, trial(), trial(edit=SOME, donor=other), *patches)
    for patched in patches:
        assert_same(patched, plain)
    assert differ(changed, plain)


def test_patches_that_share_a_donor_each_get_the_donor_of_their_own_reply(tiny):
    donor = Prompt(MANY, QUERY)
    patches = run(tiny.batcher, *(trial(edit=edit, donor=donor) for edit in (SOME, MLP, EVERY, Edit(((3, 0),)))))
    assert len({tuple(each.reply[:-1]) for each in patches}) > 1
    for each in patches:
        assert_same(each, tiny.reference.patch(each.prompt, donor, each.edit, 5))
    assert patches[2].reply == tiny.reference.decode(donor, 5)[0] or tiny.reference.gpt2  # whose positions are added


def test_queries_whose_first_tokens_differ_are_aligned_on_their_ends(tiny):
    donor = Prompt(MANY, (0, 1, 2, *QUERY[2:]))
    (patched,) = run(tiny.batcher, trial(edit=SOME, donor=donor))
    assert_same(patched, tiny.reference.patch(patched.prompt, donor, SOME, 5, shared=4))


def test_ablation_equals_zeroing_those_columns_of_the_output_projection(tiny):
    plain, ablated, again = run(tiny.batcher, trial(MANY), trial(MANY, edit=SOME), trial(MANY))
    assert_same(ablated, tiny.reference.without(SOME.heads).decode(ablated.prompt, 5))
    assert_same(again, tiny.reference.decode(plain.prompt, 5))  # the ablated demonstrations are kept apart
    assert differ(ablated, plain)


def test_the_mlp_control_zeroes_those_dimensions_of_the_mlps_output(tiny):
    def zero(found, layer, site, output):
        output[:, [index for its_layer, index in MLP.mlp if (its_layer, site) == (layer, "mlp")]] = 0

    plain, ablated = run(tiny.batcher, trial(MANY), trial(MANY, edit=MLP))
    assert_same(ablated, tiny.reference.decode(ablated.prompt, 5, lambda reply: zero))
    assert differ(ablated, plain)


def test_observers_read_the_models_own_attention(tiny):
    prefix, query = (*range(10, 80), 13, 7), (5, 13, 6, 78, 5)
    induction, picture = Induction(prefix + query), Picture(SOME.heads, 77)
    run(tiny.batcher, *(HeadTrial(prompt=Prompt(prefix, query), observer=each) for each in (induction, picture)))
    weights = tiny.reference.run(prefix + query)["weights"]
    # The query's 13, 78 and second 5 were last at 70, 68 and 72.
    assert_close(induction.scores(), weights[:, :, [73, 75, 76], [71, 69, 73]].mean(-1), **CLOSE)
    mean = torch.stack([weights[layer, head, 72:] for layer, head in SOME.heads]).mean(0)
    assert_close(picture.weights(), torch.stack([span.sum(1) for span in mean.split(2, 1)], 1), **CLOSE)
