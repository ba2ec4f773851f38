"""The production engine, through vLLM's public API."""
