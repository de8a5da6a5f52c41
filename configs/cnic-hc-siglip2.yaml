# CNIC-HC on SigLIP 2.
extends: cnic-unbalanced # As its row of docs/results.md was trained.
encoder: siglip2
decoder:
  fusion: hc
