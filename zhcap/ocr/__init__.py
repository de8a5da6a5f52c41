"""The writing in a picture: whether to read it, reading it, and what a caption may quote."""
