"""Tasks that users bring: a table, or a function."""
