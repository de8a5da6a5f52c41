# --arch mled on SigLIP 2's grid.
extends: mled
encoder: siglip2
decoder:
  balanced: false # As its row of docs/results.md was trained.
