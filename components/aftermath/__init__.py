"""What follows every run, locally and on Vertex."""
