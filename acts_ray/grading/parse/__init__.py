"""The fourth stage: from a piece of clean text to a typed value. A reader knows the options, and never the gold."""
