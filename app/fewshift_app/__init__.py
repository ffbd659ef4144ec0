"""The Fewshift window."""
