# CNIC-X, with the defaults for two cores.
encoder: inception
decoder:
  fusion: x
seed: 3 # As in cnic-ensemble.
