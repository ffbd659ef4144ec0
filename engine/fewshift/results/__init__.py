"""Scores and predictions, and what can be read from them without a model."""
