"""The values of `metric` that both packages act on. Tasks import it, so it loads no heavy library."""

NO_GOLD = "agreement"  # of a task that has no gold answers
