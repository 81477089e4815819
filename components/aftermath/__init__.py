"""Finish: what happens after the graph, however the run ended."""
