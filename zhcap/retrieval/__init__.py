"""The photo index, and searching it."""
