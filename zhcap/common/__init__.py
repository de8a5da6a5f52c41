"""Helpers that know nothing of captioning."""
