# On DETR's boxes.
extends: matcher
encoder: siglip2
regions:
  source: detector
