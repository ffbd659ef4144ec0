"""A method joined to its backbone and word vectors, ready to score photos."""
