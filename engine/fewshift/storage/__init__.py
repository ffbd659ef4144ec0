"""What Fewshift keeps on disk."""
