"""Scores that another model gives to stored samples: a judge's preferences and a verifier's ratings."""
