"""What the pages ask of a model: scores, maps, explanations, labels and training."""
