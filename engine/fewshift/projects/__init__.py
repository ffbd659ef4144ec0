"""A user's photos, answers and settings, saved as they work."""
