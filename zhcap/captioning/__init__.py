"""Photos to caption records, one at a time or a folder at once."""
