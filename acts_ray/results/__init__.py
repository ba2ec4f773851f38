"""The run folder: its tables, its manifest, and how a run resumes from them."""
