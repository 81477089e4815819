"""Files, errors, events, child processes and downloads."""
