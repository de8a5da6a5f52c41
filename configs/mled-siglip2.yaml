# --arch mled on SigLIP 2's grid.
extends: mled
encoder: siglip2
