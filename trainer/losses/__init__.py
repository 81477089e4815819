"""The Wasserstein losses."""
