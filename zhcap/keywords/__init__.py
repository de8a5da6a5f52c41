"""The lexicon, and keywords beyond the trained ones."""
