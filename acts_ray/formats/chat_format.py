"""A profile in one tokenizer's ids."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cache, cached_property, lru_cache
from itertools import accumulate

from acts_ray.formats.ends import EndMatcher
from acts_ray.formats.landmarks import Landmarks
from acts_ray.formats.messages import Framing, History
from acts_ray.formats.pieces import Pieces, TokenSet
from acts_ray.formats.profiles import Profile
from acts_ray.formats.prompt_writer import PromptWriter
from acts_ray.formats.stops import Stop, StopPattern, StopStrings
from acts_ray.formats.tokenizer import Tokenizer
from acts_ray.formats.trials import TRIAL_CUE, TRIAL_TOKENS
from acts_ray.support.errors import InputError

CRITIQUE = (
    "\n\nLet me pause and rate the reasoning so far, on a scale from 1 to 5, where 1 means that it is wrong or "
    "unfinished and 5 means that it is correct and reaches the final answer.\nMy rating: "
)
VERIFY = (
    "Rate the reply above from 1 to 5. Consider whether it ends in one answer in the format asked for, whether each "
    "step follows from those before it, and how confident you are that the answer is correct. Give only the digit."
)
RATING_CUE = "Rating: "
_LEADS = ("", " ", ".")  # what most often shares a token with the start of a marker


class ChatFormat:
    """`family` is the model's profile. `profile` is the one in effect: `plain`, where the prompt skips the thinking."""

    def __init__(self, family: Profile, tokenizer: Tokenizer, framing: Framing = Framing()) -> None:  # noqa: B008
        if not tokenizer.eos:
            raise InputError("the model names no end-of-sequence token")
        self.family, self.tokenizer, self.framing = family, tokenizer, framing
        self.writer = PromptWriter(family, tokenizer, framing)
        skipping = Profile("plain", cue=self.writer.cue, sampling=family.sampling)
        self.profile = family if self.writer.thinks else skipping
        self.encode: Callable[[str], tuple[int, ...]] = lru_cache(1024)(lambda text: tuple(tokenizer.encode(text)))
        self._pieces = pieces = Pieces(tokenizer)
        self.pieces, self.stretch = pieces.of, pieces.of_stretch
        self.eos = frozenset(tokenizer.eos)

        self.long_markers = [marker for marker in self.profile.control if not self._is_token(marker)]
        single = {self.token(marker) for marker in self.profile.control if marker not in self.long_markers}
        # The signal is the probability of these. For a marker of several tokens it is an upper bound.
        self.control = frozenset(single.union(*map(self._first_tokens, self.long_markers))) or self.eos
        self.watch = (*sorted(self.control), *sorted(self.eos - self.control))
        self.control_columns = self._columns(self.control)
        self.eos_columns = self._columns(self.eos)
        self.thinking_end = end = EndMatcher(pieces, tokens=single | self.eos, markers=self.long_markers)
        self.may_end_trial = TokenSet(lambda token: token in end.tokens or bool({"}", "\n"} & {*pieces[token]}))
        self.landmarks = Landmarks(tokenizer, pieces, end.may_end)
        self._close_with(self.writer.close if self.profile.thinks else "")

        # Each gives one object for the same argument, so that what that has worked out is kept.
        self.framed: Callable[[Framing], ChatFormat] = cache(self._framed)
        self.with_closing: Callable[[str | None], ChatFormat] = cache(self._with_closing)
        self.answer_end: Callable[[Stop | None], EndMatcher] = cache(self._answer_end)

    def prompt(self, text: str, history: History = ()) -> list[int]:
        return self.writer.encode(text, history)

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens)

    def token(self, text: str) -> int:
        """The id of a text that is one token. SentencePiece may put a space before it."""
        if not self._is_token(text):
            raise InputError(f"{text!r} is not one token of this model, so profile {self.profile.name!r} cannot use it")
        return self.encode(text)[-1]

    def closing(self, tail: Sequence[int] = ()) -> tuple[int, ...]:
        """What ends thinking after `tail`, less the newlines that are already there."""
        return self.encode(self._after(tail, self._close) + self.profile.cue)

    @cached_property
    def rating_tokens(self) -> int:
        """What it costs the model to rate its own reply."""
        return len(self.encode(self.follow_up(VERIFY))) + 1

    def trial_cue(self, tail: Sequence[int] = ()) -> tuple[int, ...]:
        return self.encode(self._after(tail, TRIAL_CUE))

    @cached_property
    def longest_trial(self) -> int:
        """In tokens, with its cue."""
        return max(len(self.encode(TRIAL_CUE[there:])) for there in range(3)) + TRIAL_TOKENS

    @cached_property
    def boundary_fault(self) -> str | None:
        """Why the boundary signal would mean nothing here, if it would."""
        if not self.profile.close.startswith("\n"):
            return f"under profile {self.profile.name!r}, no newline leads into the end of thinking"
        return None if self.landmarks.has_twins() else "its tokenizer writes a blank line as two tokens"

    def follow_up(self, question: str) -> str:
        """Give what ends a reply, asks for a rating of it, and leads up to the digit."""
        turn = self.writer.next_turn(question) if self.writer.has_template else f"\n\n{question}\n"
        return turn + self.writer.opening + self.profile.close.removeprefix("\n") + RATING_CUE

    def reserve(self, answer_budget: int, question: str = CRITIQUE) -> int:
        """Give the context that must be left after the thinking: room for an answer, or for a critique."""
        if not self.profile.thinks:
            return answer_budget
        opening = max(len(self.closing()), self._longest_own_closing)
        return max(opening + answer_budget, len(self.encode(question)) + 1)

    def _framed(self, framing: Framing) -> "ChatFormat":
        return self if framing == self.framing else ChatFormat(self.family, self.tokenizer, framing)

    def _with_closing(self, sentence: str | None) -> "ChatFormat":
        """Give the same format, but for a sentence that is written before the thinking is ended for the model."""
        if not sentence or not self.profile.thinks:
            return self
        if marker := next((marker for marker in self.profile.control if marker in sentence), None):
            raise InputError(f"should not hold {marker}, which is written after it", "closing")
        other = copy(self)
        other._close_with(f"\n\n{sentence.strip()}{self._close}")
        return other

    def _close_with(self, close: str) -> None:
        self._close = close
        # A model may spell a marker out letter by letter.
        self._longest_own_closing = max([1, *map(len, self.long_markers)]) + len(
            self.encode(self.profile.after_control)
        )
        written = (len(self.closing(self.encode("." + "\n" * there))) for there in range(3))
        self.longest_closing = max(*written, self._longest_own_closing) if self.profile.thinks else 0  # in tokens

    def _answer_end(self, stop: Stop | None) -> EndMatcher:
        if isinstance(stop, tuple):
            strings = StopStrings(stop, after_thinking=self.family.thinks and self.framing.templated)
            return EndMatcher(self._pieces, tokens=self.eos, stop=strings)
        return EndMatcher(self._pieces, tokens=self.eos, stop=StopPattern(stop) if stop else None)

    def _is_token(self, text: str) -> bool:
        return bool(tokens := self.encode(text)) and self.decode(tokens[-1:]).strip() == text.strip()

    def _first_tokens(self, marker: str) -> set[int]:
        """Give the tokens with which the model would begin a marker of several."""
        profile, tokenizer = self.profile, self.tokenizer
        is_known = tokenizer.special.match(marker) or profile.open.strip() in tokenizer.template
        if not is_known and profile.name != "custom":
            raise InputError(
                f"this model has no {marker!r}, in its tokens or its chat template, so {profile.name!r} is not for it"
            )
        found = set()
        for lead in _LEADS:
            tokens = self.encode(f"0{lead}{marker}")
            lengths = accumulate(map(len, self.pieces(tokens)))
            start = "".join(self.pieces(tokens)).index(marker)
            found.add(next(token for token, length in zip(tokens, lengths, strict=True) if length > start))
        return found

    def _after(self, tail: Sequence[int], text: str) -> str:
        written = self.decode(tail)
        there = len(written) - len(written.rstrip("\n"))
        return text[min(there, len(text) - len(text.lstrip("\n"))) :]

    def _columns(self, tokens: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted(map(self.watch.index, tokens)))
