"""Rates responses against a reference, with a model of the job or an OpenAI-compatible endpoint."""
