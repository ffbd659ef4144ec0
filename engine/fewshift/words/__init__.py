"""Vectors for class and attribute names."""
