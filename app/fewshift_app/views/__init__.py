"""Parts that show the workspace or act on it, and that several pages use."""
