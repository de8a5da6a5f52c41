# CNIC-H, with the defaults for two cores.
encoder: inception
decoder:
  fusion: h
seed: 2 # As in cnic-ensemble.
