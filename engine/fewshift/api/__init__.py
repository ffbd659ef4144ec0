"""The operations of the command line, as functions."""
