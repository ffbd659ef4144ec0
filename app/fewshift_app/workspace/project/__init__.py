"""The work as a whole: saving it, taking in files, and repeating it as a command."""
