"""The `heads` table: one row for each trial. Columns may be added; none is renamed, retyped or removed."""

import pyarrow as pa

TABLE = "heads"

_text, _count, _flag = pa.string(), pa.int32(), pa.bool_()
_matrix = pa.list_(pa.list_(pa.float32()))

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
