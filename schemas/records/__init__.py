"""The JSON files that runs store and pass between steps."""
