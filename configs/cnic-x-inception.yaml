# CNIC-X, with the defaults for two cores.
encoder: inception
decoder:
  fusion: x
