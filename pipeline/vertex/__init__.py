"""The pipeline on Vertex: its spec, its steps' entry point, its images and its jobs."""
