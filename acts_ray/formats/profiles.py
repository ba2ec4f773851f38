"""How each family of models opens and closes its thinking, as text."""

from dataclasses import dataclass

from acts_ray.formats.sampling import Sampling
from acts_ray.formats.tokenizer import Tokenizer


@dataclass(frozen=True)
class Profile:
    name: str
    open: str = ""  # ends the prompt, unless the chat template has already written it
    control: tuple[str, ...] = ()  # the tokens that end thinking; none: the end-of-sequence tokens
    close: str = ""  # ends thinking when the model has not
    ask: str = ""  # in place of `close`: end the turn, and put this to the model as the user
    cue: str = ""  # follows either, and is the start of the response
    after_control: str = ""  # follows a control token that the model sampled
    wait: str = "Wait"
    sampling: Sampling = Sampling(0.6, 0.95)  # noqa: RUF009 (a tuple)

    @property
    def thinks(self) -> bool:
        return bool(self.close or self.ask)


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("qwen3", "<think>\n", ("</think>",), "\n</think>\n\n", sampling=Sampling(0.6, 0.95, 20)),
        Profile("r1", "<think>\n", ("</think>",), "\n</think>\n\n"),
        Profile("smollm3", "<think>\n", ("</think>",), "\n</think>\n"),
        Profile(
            "s1",
            "<|im_start|>think\n",
            ("<|im_start|>",),
            "\n<|im_start|>answer\n",
            cue="Final Answer:",
            after_control="answer",
            sampling=Sampling(0.0),
        ),
        Profile("prompted", ask="Now give only your final answer, in the format that I asked for.", cue="Answer:"),
        Profile("plain"),
    )
}


def detect(model_id: str, model_type: str, tokenizer: Tokenizer) -> str | None:
    """The profile of a model. None if it seems to think, but in a way that we do not know."""
    name = model_id.rstrip("/").rpartition("/")[2].lower()
    if name.startswith(("s1-", "s1.")):  # a fine-tune that kept its base's tokenizer and template
        return "s1"
    if not tokenizer.has_chat or len(tokenizer.encode("</think>")) != 1:
        return "plain"
    rendered = tokenizer.chat(["?"])
    # Told not to think; or Qwen3's instruct models, which have the tokens but never use them.
    if rendered.rstrip().endswith("</think>") or (model_type.startswith("qwen3") and "instruct" in name):
        return "plain"
    if "<｜Assistant｜>" in rendered:
        return "r1"
    if model_type == "smollm3":
        return "smollm3"
    return "qwen3" if model_type.startswith("qwen3") or name.startswith("qwq") else None
