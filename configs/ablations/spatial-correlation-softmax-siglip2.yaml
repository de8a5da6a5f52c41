# A plain softmax for the mask-softmax.
extends: small
arch: spatial-correlation
decoder:
  top: 0
