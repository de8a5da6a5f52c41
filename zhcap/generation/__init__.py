"""Beam search and sampling, in NumPy, for any decoder."""
