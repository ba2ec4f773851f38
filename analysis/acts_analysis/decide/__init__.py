"""What to do about the results: the answer, the recommendation and the gate."""
