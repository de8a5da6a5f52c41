# Places are concatenated with the features.
extends: small
arch: spatial-correlation
decoder:
  boxes: concat
