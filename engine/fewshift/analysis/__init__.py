"""Scores, intervals and maps computed from results."""
