"""The fifth stage: whether two values are equal, by a table of pairs of types. Only here is the gold seen."""
