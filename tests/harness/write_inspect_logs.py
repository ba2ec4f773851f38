"""Has Inspect write the logs in `inspect_logs`, with scripted replies. It needs an environment with `inspect-ai`."""

import sys

from inspect_ai import Task, eval, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import f1, match, model_graded_fact


def reply(messages, tools, tool_choice, config):
    """Right on the first 30 questions, but for 20 of them under a small budget. Question 39 breaks it."""
    text = messages[-1].text
    if "GRADE" in text:
        content, tokens = "GRADE: C", 1000
    else:
        number, tokens = int(text.split()[-1]), config.max_tokens // 2
        if number == 39:
            raise ValueError("the server is down")
        content = f"It is {2 * number if number < (30 if config.max_tokens > 50 else 10) else 'unknown'}"
    output = ModelOutput.from_content("mockllm/model", content, "max_tokens" if "unknown" in content else "stop")
    output.usage = ModelUsage(input_tokens=7, output_tokens=tokens, total_tokens=7 + tokens)
    return output


@task
def doubles(count=40):
    dataset = [Sample(input=f"Double {n}", target=str(2 * n), metadata={"odd": bool(n % 2)}) for n in range(count)]
    return Task(dataset=dataset, scorer=match(numeric=True))


@task
def judged():
    return Task(dataset=doubles(2).dataset, scorer=[model_graded_fact(), f1()], epochs=2)


if __name__ == "__main__":
    usual = {"log_dir": sys.argv[1], "fail_on_error": False, "display": "none"}
    for most in 400, 100, 20:
        eval(doubles(), model=get_model("mockllm/model", custom_outputs=reply), max_tokens=most, **usual)
    eval(judged(), model=get_model("mockllm/model", custom_outputs=reply), max_tokens=100, log_format="json", **usual)
