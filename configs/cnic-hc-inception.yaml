# CNIC-HC, with the defaults for two cores.
encoder: inception
decoder:
  fusion: hc
