"""Part of the image library."""
