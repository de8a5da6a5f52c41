# --arch spatial-correlation on SigLIP 2's grid.
extends: spatial-correlation
encoder: siglip2
