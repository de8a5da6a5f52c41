# ImageTF_CR on DETR's boxes.
extends: small
arch: sparse-geometry
regions:
  source: detector
decoder:
  keep: 1
