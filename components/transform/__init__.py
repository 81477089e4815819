"""Transform: gives each example its class and its weight."""
