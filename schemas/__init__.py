"""The settings and the stored records, which every other package but the runtime shares."""
