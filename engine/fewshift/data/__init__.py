"""Data sets: reading images, folders and manifests, and splitting by class."""
