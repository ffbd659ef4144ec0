"""Backbone outputs: extraction and the on-disk cache."""
