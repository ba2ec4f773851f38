"""The file of a recommended policy: written from a run, applied by `generate`, and exported to servers."""
