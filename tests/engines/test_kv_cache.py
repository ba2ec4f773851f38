"""The prefixes that the torch engine keeps, against a search through all of them."""

from array import array

import torch
from hypothesis import given, strategies as st

from acts_ray.engines.torch.cache import KvCache, common_length

# Some of these ids start with the same bytes.
SEQUENCES = st.lists(st.sampled_from([1, 2, 256, 257, 65_537]), max_size=6).map(lambda tokens: array("i", tokens))


def cache_of(spare):
    return KvCache(1, (1, 2, 1, 6, 1), spare, torch.float32, torch.device("cpu"), by_position=False)


def keep(cache, tokens):
    cache.rows[0, ..., : len(tokens), 0] = torch.tensor(tokens)
    cache.keep(0, array("i", tokens))


@given(st.lists(SEQUENCES, max_size=30), SEQUENCES)
def test_the_longest_prefix_is_found_with_its_own_keys(kept, asked):
    cache = cache_of(1000)
    for tokens in kept:
        keep(cache, tokens)
    for tokens in asked, *kept:
        length, source = cache.find(tokens)
        assert length == max((common_length(tokens, other) for other in kept), default=0)
        assert not length or source[0, 0, 0, :length, 0].tolist() == list(tokens[:length])


def test_a_prefix_takes_no_room_beside_its_extension_and_the_least_recently_used_goes_first():
    cache = cache_of(8)
    for tokens in [1, 1], [2, 2], [3, 3], [3, 3, 3, 3], [3]:
        keep(cache, tokens)
    assert cache.find(array("i", [1, 1]))[0] == 2
    keep(cache, [4, 4])
    assert [cache.find(array("i", [token] * 4))[0] for token in (1, 2, 3, 4)] == [2, 0, 4, 2]
