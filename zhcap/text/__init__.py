"""Tokenizers, vocabularies and scripts."""
