"""Labelling a folder: guesses, their review, an audit, and the ways out."""
