"""Shares, intervals and scores: functions of probabilities and labels, in NumPy."""
