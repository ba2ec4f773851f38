"""The values of `metric` that both packages act on. Tasks import it, so it loads no heavy library."""

NO_GOLD = "agreement"  # of a task that has no gold answers


def of_harness(name: str) -> str:
    """Give the `metric` for one of another harness. Any but accuracy may be a fraction, so its mean is shown too."""
    if name in ("exact_match", "acc", "em"):
        return "accuracy"
    return f"mean {name}" if name in (NO_GOLD, "win_rate") else name
