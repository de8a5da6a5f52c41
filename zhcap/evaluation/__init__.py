"""Scores for captions and matchers."""
