"""Policies over one trace: when to stop, to go on, or to fork."""
