"""The one owner of the run format, and the reader of other harnesses' files."""
