# NIC on SigLIP 2: the same model without keywords.
encoder: siglip2
decoder:
  fusion: visual
