# CNIC-C, with the defaults for two cores.
encoder: inception
decoder:
  fusion: c
seed: 1 # As in cnic-ensemble.
