"""The operations of the Python API, other than runs, experiments and Vertex's."""
