"""Prepares training and starts it: the data's profile, Transform's graph, and the trainer's job."""
