"""The Wasserstein losses. Each is registered in schemas/settings/registry.py."""
