"""Each metric: statistics for a photo, then a score for their sum."""
