# --arch updown on SigLIP 2's grid.
extends: updown
encoder: siglip2
