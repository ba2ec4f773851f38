"""Turns a chat into a prompt that opens the model's thinking, or skips it."""

from collections.abc import Sequence
from functools import cached_property

from acts_ray.formats.messages import Framing, History, Message, with_system
from acts_ray.formats.profiles import Profile
from acts_ray.formats.tokenizer import Escape, Tokenizer
from acts_ray.support.errors import InputError, describe

_QUESTION, _REPLY = Message("user", "?"), Message("assistant", "\0")


class PromptWriter:
    def __init__(self, profile: Profile, tokenizer: Tokenizer, framing: Framing) -> None:
        profile = profile if framing.templated else Profile("plain")
        self._profile, self._tokenizer, self._system = profile, tokenizer, framing.system
        self.has_template = bool(tokenizer.template) and framing.templated
        self._line_end = "\n" if framing.templated else ""  # after the question, where there is no template
        own = {**tokenizer.variables, **dict(framing.template)}
        # A family's templates may know the switch by different names. To set one of them is to set all.
        switched = [value for key, value in own.items() if key in {*profile.on, *profile.off}]
        is_wanted = framing.thinking and all(switched[-1:])
        switch = profile.on if is_wanted else profile.off
        self._variables = {**switch, **own} if framing.thinking else {**own, **switch}
        self._template_skips = self._is_closed(self._sample)
        if self._template_skips and is_wanted and self._is_closed(tokenizer.render([_QUESTION], profile.on)):
            raise InputError(
                f"its chat template ends the thinking at once, and profile {profile.name!r} cannot switch it on; "
                "set the template's variable for that in `template`"
            )
        self.thinks = profile.thinks and framing.thinking and not self._template_skips
        # Where the template cannot skip the thinking, the prompt holds an empty one.
        self._skip = "" if self.thinks or self._template_skips or not profile.thinks else self.close + profile.cue
        self.cue = profile.cue if self._skip else ""  # the end of the prompt that is the start of the response

    @property
    def close(self) -> str:
        """What ends the thinking when the model has not."""
        return self.next_turn(self._profile.ask) if self._profile.ask else self._profile.close

    @property
    def opening(self) -> str:
        """What follows the template in a prompt."""
        return self._opening(self._sample)

    def encode(self, text: str, history: History = ()) -> list[int]:
        """Encode `text` as the user's next turn. What a user wrote stays text, even where it names a special token."""
        tokenizer = self._tokenizer
        turns = self._turns([*history, Message("user", text)])
        if not self.has_template:
            question = tokenizer.encode(text + self._line_end, literal=True)
            return [*tokenizer.bos, *question, *tokenizer.encode(self.opening)]
        escape = Escape(tokenizer, [turn.content for turn in turns])
        rendered = self._render([turn._replace(content=escape.hide(turn.content)) for turn in turns])
        if history and self._is_closed(rendered) != self._template_skips:
            raise InputError("the chat switches the model's thinking on or off; leave that to `template` in `prompts`")
        return escape.encode(rendered + self._opening(rendered))

    def next_turn(self, question: str) -> str:
        """Give what ends a reply, puts a question, and leads up to the next reply."""
        if not self.has_template:
            raise InputError(f"profile {self._profile.name!r} needs a chat template, and this model has none")
        return self._render(self._turns([_QUESTION, _REPLY, Message("user", question)])).partition(_REPLY.content)[2]

    def wording(self) -> list[str]:
        """Give its prompts for a question and for a chat, which stand for all."""
        if not self.has_template:
            return [self.opening] if self._line_end else ["as it is"]
        return [self._sample + self.opening, self._render(self._turns([_QUESTION, _REPLY, _QUESTION]))]

    @cached_property
    def _sample(self) -> str:
        turns = self._turns([_QUESTION])
        return self._render(turns) if self.has_template else ""

    def _turns(self, chat: Sequence[Message]) -> History:
        """Put the system prompt first, and drop the thinking of earlier replies, as every maker advises."""
        turns = with_system(tuple(chat), self._system)
        if len(turns) > 1 and not self.has_template:
            cause = "this model has none" if self._line_end else "`apply_chat_template` is false"
            raise InputError(f"a system prompt or a chat needs a chat template, and {cause}")
        return tuple(
            turn._replace(content=self._answer(turn.content)) if turn.role == "assistant" else turn for turn in turns
        )

    def _answer(self, reply: str) -> str:
        opener, closer = self._profile.open.strip(), self._profile.close.strip()
        has_thinking = opener and closer in reply and reply.lstrip().startswith(opener)
        return reply.rpartition(closer)[2].lstrip() if has_thinking and closer else reply

    def _render(self, turns: History | list[Message]) -> str:
        if self._profile.keeps_system and turns[0].role == "system":
            turns = with_system(tuple(turns), self._default_system)
        try:
            rendered = self._tokenizer.render(turns, self._variables)
        except Exception as error:  # a template raises whatever it likes
            raise InputError(f"the chat template refuses the prompt: {describe(error):.300}") from None
        # Some take a switch out of a turn, so only a turn of which no word is left counts as lost.
        for role, content in turns[:-1]:
            if (words := content.split()) and not any(word in rendered for word in sorted(words, key=len)[-3:]):
                raise InputError(f"the chat template leaves out the {role} turn {content!r:.60}")
        return rendered

    @cached_property
    def _default_system(self) -> str:
        before, _, after = self._tokenizer.render([Message("system", "\0"), _QUESTION], self._variables).partition("\0")
        default = self._tokenizer.render([_QUESTION], self._variables)
        is_there = default.startswith(before) and default.endswith(after)
        return default[len(before) : len(default) - len(after)] if is_there else ""

    def _is_closed(self, rendered: str) -> bool:
        return bool(self._profile.close) and rendered.rstrip().endswith(self._profile.control)

    def _opening(self, rendered: str) -> str:
        if self._template_skips:
            return ""
        is_open = bool(rendered) and rendered.rstrip().endswith(self._profile.open.strip())
        return ("" if is_open else self._profile.open) + self._skip
