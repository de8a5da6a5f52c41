# The mask-softmax keeps three regions.
extends: small
arch: spatial-correlation
decoder:
  top: 3
