# On DETR's boxes.
extends: matcher
encoder: siglip2
regions:
  source: detector
  most: 16
  detector_size: 224
