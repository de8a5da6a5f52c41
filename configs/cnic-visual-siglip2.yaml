# NIC on SigLIP 2: the same model without keywords.
extends: cnic-unbalanced # As its row of docs/results.md was trained.
encoder: siglip2
decoder:
  fusion: visual
