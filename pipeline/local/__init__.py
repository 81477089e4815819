"""Runs the graph on this machine, on BeamDagRunner."""
