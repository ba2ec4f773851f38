"""The `acts` command."""
