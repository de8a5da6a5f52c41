# CNIC: keywords alone, with the defaults for two cores.
encoder: inception
decoder:
  fusion: keywords
