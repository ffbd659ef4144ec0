"""Asking a model why: maps, groups, heat maps, advice and the check of its supports."""
