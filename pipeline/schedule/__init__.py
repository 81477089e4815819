"""Retraining on a schedule, on Vertex or through this machine's cron."""
