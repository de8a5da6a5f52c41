# --arch image-transformer on SigLIP 2's grid.
extends: image-transformer
encoder: siglip2
