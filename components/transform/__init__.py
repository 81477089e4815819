"""Transform: counts the labels and measures the pixels of the training split."""
