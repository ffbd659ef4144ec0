"""Training loops and their validation."""
