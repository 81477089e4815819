"""Trainer: starts `python -m wgan.trainer`, on this machine or in a Vertex job."""
