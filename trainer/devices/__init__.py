"""Distribution strategies, and what keeps a step the same on any number of replicas."""
