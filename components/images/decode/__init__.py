"""Turns records into pixels, and keeps those between runs."""
