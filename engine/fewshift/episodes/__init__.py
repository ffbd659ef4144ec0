"""Seeded N-way K-shot episodes."""
