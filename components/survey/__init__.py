"""Survey: decides whether the run has anything to do, and writes its plan."""
