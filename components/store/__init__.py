"""What outlives a run: served versions, run records, downloads and the lock."""
