"""Few-shot image classification under attribute shift."""
