"""The third stage: where a reply gives its final answer. It asks a reader what is a value, and never sees the gold."""
