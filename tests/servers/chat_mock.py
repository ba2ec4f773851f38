"""An endpoint with OpenAI's chat API and nothing else. A word is a token, and it thinks longer at a higher effort."""

import random
import re

from servers.loopback import Answer, Loopback, error

THINKING = {"low": 5, "medium": 20, "high": 60}  # words
PREAMBLE = 7
OPENAI_FIELDS = {"model", "messages", "max_completion_tokens", "reasoning_effort", "seed", "stream", "stream_options"}


def like_gpt5(call, answer):
    """A fault that refuses what OpenAI's reasoning models do."""
    if "max_tokens" in call.body:
        return error(400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    if strange := sorted(call.body.keys() - OPENAI_FIELDS):
        return error(400, f"Unsupported parameter: '{strange[0]}' is not supported with this model.")
    return None


class ChatMock(Loopback):
    """It adds the last two numbers of a question, and is wrong for a share of the seeds.

    Its thinking is in the field that `style` names, or in "tags" within the content, or "hidden".
    """

    model, decoding_path = "thinker", "/v1/chat/completions"

    def __init__(self, *, style="reasoning_content", wrong=0.0, lists_models=True, counts_streams=True, **settings):
        super().__init__(**settings)
        self.style, self.wrong, self.lists_models, self.counts_streams = style, wrong, lists_models, counts_streams
        self.billed = []  # (prompt, output) for each reply

    def answer(self, call):
        if call.path == "/v1/models" and self.lists_models:
            return Answer({"data": [{"id": self.model, "owned_by": "someone"}]})
        if call.path != self.decoding_path:
            return Answer("<html>Not found</html>", 404)
        if call.body["model"] != self.model:
            return error(404, f"The model `{call.body['model']}` does not exist")
        if call.body.get("stream"):
            return Answer(self._events(call.body))
        deltas, finish, usage = self._reply(call.body)
        message = {key: "".join(delta.get(key, "") for delta in deltas) for key in ("content", self.style)}
        return Answer({"choices": [{"message": message, "finish_reason": finish}], "usage": usage})

    def _events(self, body):
        deltas, finish, usage = self._reply(body)
        yield from ({"choices": [{"delta": delta, "finish_reason": None}]} for delta in deltas)
        yield {"choices": [{"delta": {}, "finish_reason": finish}]}
        if self.counts_streams:
            yield {"choices": [], "usage": usage}

    def _reply(self, body):
        total = sum(map(int, re.findall(r"\d+", body["messages"][-1]["content"])[-2:]))
        if random.Random(body.get("seed")).random() < self.wrong:
            total += 1 + body["seed"] % 1000
        thinking = ["hmm\u2028 "] * (THINKING[body.get("reasoning_effort", "medium")] - 1) + ["99 "]
        answer = ["The ", "answer ", "is ", f"{total}.", ""]  # the last is the end of the turn
        if self.style == "tags":
            thinking = ["<think>", *thinking[2:], "</think>"]
        field = "content" if self.style == "tags" else self.style
        whole = [{field: word} for word in thinking] + [{"content": word} for word in answer]
        deltas = whole[: body.get("max_tokens") or body["max_completion_tokens"]]
        prompt = PREAMBLE + sum(len(turn["content"].split()) for turn in body["messages"])
        usage = {"prompt_tokens": prompt, "completion_tokens": len(deltas), "total_tokens": prompt + len(deltas)}
        if self.style != "tags":
            usage["completion_tokens_details"] = {"reasoning_tokens": min(len(thinking), len(deltas))}
        self.billed.append((prompt, len(deltas)))
        return [delta for delta in deltas if "hidden" not in delta], "stop" if deltas == whole else "length", usage
