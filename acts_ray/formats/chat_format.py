"""A profile in one tokenizer's ids."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache

from acts_ray.formats.landmarks import Landmarks
from acts_ray.formats.pieces import Pieces, TokenSet
from acts_ray.formats.profiles import Profile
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


class ChatFormat:
    def __init__(self, profile: Profile, tokenizer: Tokenizer) -> None:
        self.profile = profile
        self.tokenizer = tokenizer
        self.encode: Callable[[str], tuple[int, ...]] = lru_cache(1024)(lambda text: tuple(tokenizer.encode(text)))
        pieces = Pieces(tokenizer)
        self.pieces = pieces.of
        if not tokenizer.eos:
            raise InputError("the model names no end-of-sequence token")
        self.eos = frozenset(tokenizer.eos)
        self.control = frozenset(map(self.token, profile.control)) or self.eos
        self.watch = (*sorted(self.control), *sorted(self.eos - self.control))
        self.control_columns = self._columns(self.control)
        self.eos_columns = self._columns(self.eos)
        self.ends_thinking = TokenSet((self.control | self.eos).__contains__)
        self.ends_text = TokenSet(self.eos.__contains__)
        # Stop patterns end in a colon or a newline, so only these tokens can complete one.
        self.may_end_text = TokenSet(lambda token: token in self.eos or bool({":", "\n"} & set(self.decode([token]))))
        self.may_end_trial = TokenSet(lambda token: self.ends_thinking[token] or bool({"}", "\n"} & {*pieces[token]}))
        self.landmarks = Landmarks(tokenizer, pieces, self.ends_thinking)
        self._close = self._next_turn(profile.ask) if profile.ask else profile.close
        opened = tokenizer.has_chat and tokenizer.chat(["?"]).rstrip().endswith(profile.open.strip())
        self._open = "" if opened else profile.open

    def prompt(self, text: str) -> list[int]:
        return self.tokenizer.prompt(text, self._open)

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens)

    def token(self, text: str) -> int:
        """The id of a text that is one token. SentencePiece may put a space before it."""
        tokens = self.encode(text)
        if not tokens or self.decode(tokens[-1:]).strip() != text.strip():
            raise InputError(f"{text!r} is not one token of this model, so profile {self.profile.name!r} cannot use it")
        return tokens[-1]

    def closing(self, tail: Sequence[int] = ()) -> tuple[int, ...]:
        """What ends thinking after `tail`, less the newlines that are already there."""
        return self.encode(self._after(tail, self._close) + self.profile.cue)

    @cached_property
    def longest_closing(self) -> int:
        """In tokens, whoever ends the thinking."""
        if not self.profile.thinks:
            return 0
        written = (len(self.closing(self.encode("." + "\n" * there))) for there in range(3))
        return max(*written, 1 + len(self.encode(self.profile.after_control)))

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

    def unthinking(self, cue: str) -> str:
        """The start of a reply that goes to `cue` at once, where the prompt has opened the thinking."""
        return self.profile.close.removeprefix("\n") + cue

    def follow_up(self, question: str) -> str:
        """What ends a reply, asks for a rating of it, and leads up to the digit."""
        turn = self._next_turn(question) if self.tokenizer.has_chat else f"\n\n{question}\n"
        return turn + self._open + self.unthinking(RATING_CUE)

    def reserve(self, answer_budget: int, question: str = CRITIQUE) -> int:
        """The context that must be left after the thinking: room for an answer, or for a critique."""
        if not self.profile.thinks:
            return answer_budget
        opening = max(len(self.closing()), 1 + len(self.encode(self.profile.after_control)))
        return max(opening + answer_budget, len(self.encode(question)) + 1)

    def _after(self, tail: Sequence[int], text: str) -> str:
        written = self.decode(tail)
        there = len(written) - len(written.rstrip("\n"))
        return text[min(there, len(text) - len(text.lstrip("\n"))) :]

    def _columns(self, tokens: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted(map(self.watch.index, tokens)))

    def _next_turn(self, question: str) -> str:
        if not self.tokenizer.has_chat:
            raise InputError(f"profile {self.profile.name!r} needs a chat template, and this model has none")
        return self.tokenizer.chat(["?", "\0", question]).partition("\0")[2]
