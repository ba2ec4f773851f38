"""The Parquet tables of a run. Columns may be added; none is renamed, retyped or removed."""

import pyarrow as pa

UNCAPPED = 10_000_000  # the largest `think_budget`, which a pool's traces have unless the job sets one

_text, _count, _flag = pa.string(), pa.int32(), pa.bool_()
_matrix = pa.list_(pa.list_(pa.float32()))

CANDIDATE = pa.struct(
    {
        "text": _text,
        "logprob": pa.float64(),  # the mean over the sampled tokens that lead to it
        "position": _count,  # thinking tokens before it
        "truncated": _flag,
        "branch_id": _text,
        "end": _count,  # tokens of that branch that it includes
        "score": pa.float64(),  # a verifier's
        "answer": _text,
        "correct": _flag,
        "formatted": _flag,
    }
)

EVENT = pa.struct({"position": _count, "kind": _text, "value": pa.float32()})

SAMPLES = pa.schema(
    {
        "sample_id": _text,
        "config_id": _text,
        "unit_id": _text,
        "model": _text,
        "simulated": _flag,
        "task": _text,
        "split": _text,
        "instance_id": _text,
        "instance_hash": _text,
        "prompt": _text,
        "prompt_params": _text,
        "prompt_budget": _count,
        "overflow": _text,
        "demos": _count,
        "demos_used": _count,
        "demo_seed": _count,
        "ordering": _count,
        "seed": _count,
        "method": _text,
        "params": _text,
        "think_budget": _count,
        "answer_budget": _count,
        "label": _text,
        "response": _text,
        "candidates": pa.list_(CANDIDATE),
        "pick": _text,
        "chosen": _count,
        "answer": _text,
        "gold": _text,
        "correct": _flag,
        "correct_strict": _flag,
        "metric": _text,
        "score": pa.float64(),
        "error_class": _text,
        "step_error": _text,
        "schema_adherent": _flag,
        "format_score": pa.float64(),
        "grading": _text,
        "grade_error": _text,
        "prompt_tokens": _count,
        "think_tokens": _count,
        "answer_tokens": _count,
        "probe_tokens": _count,
        "total_tokens": pa.int64(),
        "sampled_tokens": pa.int64(),
        "calls": _count,
        "verifier_calls": _count,
        "verifier_tokens": _count,
        "forks": _count,
        "steps": _count,
        "latency_s": pa.float64(),
        "events": pa.list_(EVENT),
        "stop_reason": _text,
        "truncated": _flag,
        "error": _text,
        "meta": _text,
        # Format 1 lacks these two.
        "input_tokens": pa.int64(),
        "reread_tokens": pa.int64(),
    }
)

TRACES = pa.schema(
    {
        "unit_id": _text,
        "prompt_id": _text,
        "instance_hash": _text,
        "ordering": _count,
        "seed": _count,
        "branch_id": _text,
        "parent_id": _text,
        "offset": _count,
        "kind": _text,
        "injected": pa.list_(pa.int32()),
        "injected_text": _text,
        "start": _count,
        "tokens": pa.list_(pa.int32()),
        "pieces": pa.list_(_text),
        "logprobs": pa.list_(pa.float32()),
        "watch": pa.list_(pa.int32()),
        "watched": pa.list_(pa.float32()),
        "signal": pa.list_(pa.float32()),
        "spikes": pa.list_(pa.int32()),
        "rating": pa.int8(),
        "decoded_tokens": _count,
        "submitted_tokens": _count,
        "cached_tokens": _count,
        "cacheable_tokens": _count,
    }
)

# `answer_group` is the spelling that stands for all that the grader takes for the same answer.
ANSWERS = pa.schema(dict.fromkeys(["task", "instance_hash", "grader", "answer", "answer_group"], _text))

JUDGMENTS = pa.schema({"judgment_id": _text, "judge": _text, "preference": pa.float64()})

RATINGS = pa.schema(
    {"rating_id": _text, "verifier": _text, "score": pa.float64(), "tokens": _count, "latency_s": pa.float64()}
)

HEADS = pa.schema(
    {
        "trial_id": _text,
        "condition_id": _text,
        "model": _text,
        "task": _text,
        "prompt": _text,
        "instance_id": _text,
        "instance_hash": _text,
        "kind": _text,
        "demos": _count,
        "target": _text,
        "draw": _count,
        "layer": _count,
        "heads": pa.list_(pa.struct({"layer": _count, "head": _count})),
        "response": _text,
        "answer": _text,
        "gold": _text,
        "correct": _flag,
        "score": pa.float64(),
        "grading": _text,
        "grade_error": _text,
        "prompt_tokens": _count,
        "query_tokens": _count,
        "answer_tokens": _count,
        "truncated": _flag,
        "norms": _matrix,  # by layer and head
        "induction": _matrix,  # by layer and head
        "attention": _matrix,  # by token of `pieces`, and by span of positions
        "pieces": pa.list_(_text),
        "span": _count,
        "error": _text,
    }
)
