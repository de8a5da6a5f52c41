# CNIC-HC on SigLIP 2.
encoder: siglip2
decoder:
  fusion: hc
