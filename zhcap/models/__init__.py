"""The model folder, ready to run without torch."""
