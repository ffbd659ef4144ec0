"""Labelling a folder: guesses, questions, answers, an estimate, and the ways out."""
