"""A classifier as one ONNX file, with what a colleague needs beside it. See docs/shipping.md."""
