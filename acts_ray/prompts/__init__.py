"""Prompt styles and demonstrations."""
