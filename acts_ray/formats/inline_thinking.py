"""Parts an answer from thinking that a server left in the text."""

import re

from acts_ray.formats.profiles import PROFILES

# What opens thinking, and a pattern for what ends it.
_ENDS = {
    profile.open.strip(): "|".join(re.escape(marker + profile.after_control) for marker in profile.control)
    for profile in PROFILES.values()
    if profile.open and profile.control
}
# Harmony's final channel may come with no analysis before it, and with more words in its header.
_ENDS[PROFILES["gpt_oss"].open] = r"<\|channel\|>final(?:[^<]|<\|constrain\|>)*<\|message\|>"
_BARE_HARMONY = {"analysis": "assistantfinal"}  # from a server that drops special tokens

_ANY_END = "|".join(_ENDS.values())
_END_OF_TURN = re.compile(r"(?:<\|\w+\|>\s*)+$")


def after_thinking(text: str) -> str | None:
    """Give what follows the thinking, all the text if it has none, or None if the thinking never ends."""
    text = text.strip()
    # With no opening marker, the chat template may have written it.
    own = next((end for start, end in (_ENDS | _BARE_HARMONY).items() if text.startswith(start)), None)
    # The last end counts, since the thinking may quote one from the replies that it judges.
    *thinking, answer = re.split(own or _ANY_END, text)
    if (own and not thinking) or any(start in answer for start in _ENDS):
        return None
    return _END_OF_TURN.sub("", answer).strip()


def ends_thinking(text: str) -> bool:
    return bool(re.search(_ANY_END, text))
