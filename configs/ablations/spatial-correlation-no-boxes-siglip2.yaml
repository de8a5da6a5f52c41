# The Transformer is not told the places.
extends: small
arch: spatial-correlation
decoder:
  boxes: none
