# NIC: visual features alone, with the defaults for two cores.
encoder: inception
decoder:
  fusion: visual
