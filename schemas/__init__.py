"""What the packages share: settings, stored formats, errors and file access. Imports no TensorFlow."""
