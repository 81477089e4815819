"""Lists and fingerprints the files of the user's sources."""
