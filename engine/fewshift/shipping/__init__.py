"""Taking a classifier away: as an ONNX file, or as a scikit-learn estimator."""
