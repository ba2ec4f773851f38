from itertools import pairwise

from hypothesis import given, strategies as st

from acts_ray.decoding.prefixes import SeenPrefixes
from acts_ray.formats.pieces import Pieces
from real_model import resolve


def test_the_pieces_of_a_text_spell_it():
    tokenizer = resolve().chat_format.tokenizer
    pieces = Pieces(tokenizer)

    @given(st.text("ab \n,.é日本語🙂∑"), st.sets(st.integers(1, 30)))
    def spells(text, cuts):
        tokens = tokenizer.encode(text)
        spelt = pieces.of(tokens)
        assert (len(spelt), "".join(spelt)) == (len(tokens), text)
        ends = sorted({0, len(tokens), *(cut for cut in cuts if cut < len(tokens))})
        stretches = (pieces.of_stretch(tokens, start, end, goes_on=True) for start, end in pairwise(ends))
        assert [piece for stretch in stretches for piece in stretch] == spelt

    spells()


def test_a_shared_prefix_counts_in_whole_blocks_and_never_the_last_token():
    seen, prompt = SeenPrefixes(4), list(range(12))
    later = [prompt, [*prompt, 99], [*prompt, 98], [*prompt[:7], 99, 99, 99], [99, *prompt[1:]]]
    assert [seen.add(each) for each in [prompt, *later]] == [0, 8, 8, 12, 4, 0]
