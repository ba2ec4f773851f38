"""How each family of models opens and closes its thinking, and how it is recognised. A new family is one row."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from acts_ray.formats.sampling import GREEDY, Sampling

_MARKERS = ("open", "control", "close", "ask", "cue", "after_control", "wait")


class Match(NamedTuple):
    """Regular expressions that a model must all meet. An empty one meets any."""

    name: str = ""  # the last part of its id, in lower case
    model_type: str = ""
    template: tuple[str, ...] = ()  # its chat template's source has each of these
    template_lacks: str = "(?!)"
    prompt: str = ""  # the prompt that the template makes by default
    added: str = ""  # the names of the tokens that were added to its vocabulary

    def holds(self, *, name: str, model_type: str, template: str, prompt: str, added: str) -> bool:
        pairs = [(self.name, name), (self.model_type, model_type), (self.prompt, prompt), (self.added, added)]
        pairs += [(pattern, template) for pattern in self.template]
        return all(re.search(*pair) for pair in pairs) and not re.search(self.template_lacks, template)


@dataclass(frozen=True)
class Profile:
    name: str
    _: KW_ONLY
    open: str = ""  # ends the prompt, unless the chat template has already written it
    control: tuple[str, ...] = ()  # the markers that end thinking; none: the end-of-sequence tokens
    close: str = ""  # ends thinking when the model has not
    ask: str = ""  # in place of `close`: end the turn, and put this to the model as the user
    cue: str = ""  # follows either, and is the start of the response
    after_control: str = ""  # follows a marker that the model sampled
    wait: str = "Wait"
    # Variables of the chat template that switch thinking on, and off.
    on: Mapping[str, Any] = field(default_factory=dict)
    off: Mapping[str, Any] = field(default_factory=dict)
    keeps_system: bool = False  # the template's own system prompt asks for the thinking, so another only adds to it
    sampling: Sampling = Sampling(0.6, 0.95)  # noqa: RUF009 (a tuple)
    fixed_sampling: bool = False  # the model's own files have another model's, and are not read
    matches: tuple[Match, ...] = ()

    @property
    def thinks(self) -> bool:
        return bool(self.close or self.ask)

    def markers(self) -> dict[str, Any]:
        """Give the texts that decide what is generated."""
        return {key: getattr(self, key) for key in _MARKERS}

    def describe(self) -> dict[str, Any]:
        """Give what the manifest records."""
        return {"name": self.name, **self.markers(), "sampling": self.sampling.describe()}


_SWITCH: dict[str, Any] = {"on": {"enable_thinking": True}, "off": {"enable_thinking": False}}
_THINK_TAGS: dict[str, Any] = {"open": "<think>\n", "control": ("</think>",), **_SWITCH}

# The first profile that matches a model is its own.
PROFILES = {
    profile.name: profile
    for profile in (
        Profile(
            "s1",
            open="<|im_start|>think\n",
            control=("<|im_start|>",),
            close="\n<|im_start|>answer\n",
            cue="Final Answer:",
            after_control="answer",
            sampling=GREEDY,
            fixed_sampling=True,
            matches=(Match(name=r"^s1[-.]"),),  # a fine-tune that kept its base's tokenizer and template
        ),
        Profile(
            "plain",
            # Qwen3's instruct models have the tokens for thinking, and never use them.
            matches=(
                Match(name="instruct", model_type="^qwen3", template_lacks="enable_thinking", prompt=r"assistant\n$"),
            ),
        ),
        Profile(
            "gpt_oss",
            open="<|channel|>analysis<|message|>",
            # An `<|end|>` alone may lead to more analysis, and the header of the final channel may have more words.
            control=("<|end|><|start|>assistant<|channel|>final",),
            close="<|end|><|start|>assistant<|channel|>final<|message|>",
            after_control="<|message|>",
            sampling=Sampling(1.0, 1.0),
            matches=(Match(template=(r"<\|channel\|>", "analysis")),),
        ),
        Profile(
            "gemma4",
            open="<|channel>thought\n",
            control=("<channel|>",),
            close="\n<channel|>",
            **_SWITCH,
            sampling=Sampling(1.0, 0.95, 64),
            matches=(Match(template=(r"<\|think\|>", r"<channel\|>")),),
        ),
        Profile(
            "seed_oss",
            open="<seed:think>",
            control=("</seed:think>",),
            close="</seed:think>\n",
            off={"thinking_budget": 0},
            sampling=Sampling(1.1, 0.95),
            matches=(Match(template=("<seed:think>",)),),
        ),
        Profile(
            "mistral",
            open="[THINK]",
            control=("[/THINK]",),
            close="[/THINK]",
            keeps_system=True,
            sampling=Sampling(0.7, 0.95),
            matches=(Match(prompt=r"\[THINK\]"),),
        ),
        Profile(
            "glm",
            open="<think>",
            control=("</think>",),
            close="</think>",
            **_SWITCH,
            sampling=Sampling(1.0, 0.95),
            matches=(Match(template=(r"\[gMASK\]", "<think>")),),
        ),
        Profile(
            "deepseek_v3",
            open="<think>",
            control=("</think>",),
            close="</think>",
            on={"thinking": True, "enable_thinking": True},
            off={"thinking": False, "enable_thinking": False},
            matches=(Match(template=("<｜Assistant｜>", r"\bthinking is\b")),),
        ),
        Profile("r1", **_THINK_TAGS, close="\n</think>\n\n", matches=(Match(template=("<｜Assistant｜>", "think>")),)),
        Profile(
            "smollm3",
            **_THINK_TAGS,
            close="\n</think>\n",
            matches=(Match(model_type="^smollm3$", prompt=".", added="</think>"), Match(prompt="Reasoning Mode: /")),
        ),
        Profile(
            "nemotron",
            **_THINK_TAGS,
            close="\n</think>\n",
            sampling=Sampling(1.0, 1.0),
            matches=(
                Match(template=("<think>", "truncate_history_thinking")),
                Match(model_type="^nemotron", template=("<think>",)),
            ),
        ),
        Profile(
            "olmo3",
            open="<think>",
            control=("</think>",),
            close="\n</think>\n\n",
            matches=(Match(template=("<think>", "<functions>")), Match(model_type="^olmo", template=("<think>",))),
        ),
        Profile(
            "qwen3",
            **_THINK_TAGS,
            close="\n</think>\n\n",
            sampling=Sampling(0.6, 0.95, 20),
            matches=(
                Match(model_type="^qwen3", prompt=".", added="</think>"),
                Match(name="^qwq", prompt=".", added="</think>"),
                Match(template=("<think>", "last_query_index")),
            ),
        ),
        Profile("prompted", ask="Now give only your final answer, in the format that I asked for.", cue="Answer:"),
    )
}
