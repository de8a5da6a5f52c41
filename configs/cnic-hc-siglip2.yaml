# CNIC-HC on SigLIP 2, with the defaults for two cores.
encoder: siglip2
decoder:
  fusion: hc
