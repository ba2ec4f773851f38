"""The logs of lm-evaluation-harness and of Inspect, as tables of samples."""
