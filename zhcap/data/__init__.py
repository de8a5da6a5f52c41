"""Photos, caption files and data sets, as users have them on disk."""
