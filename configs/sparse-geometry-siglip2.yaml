# --arch sparse-geometry on SigLIP 2's grid.
extends: sparse-geometry
encoder: siglip2
