"""Vertex AI, through its generated clients. The higher-level SDK would also create buckets and change their access."""
