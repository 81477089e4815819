"""The root: its state, the plan of a run, records, versions, retention and the upgrade."""
