"""Feature networks. Each is registered in schemas/settings/registry.py."""
