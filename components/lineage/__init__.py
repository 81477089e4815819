"""Lineage across runs and rollbacks, in ML Metadata or in Vertex ML Metadata. docs/lineage.md shows a query."""
