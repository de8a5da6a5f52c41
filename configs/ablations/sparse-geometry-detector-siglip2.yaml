# ImageTF_CR_P on DETR's boxes.
extends: small
arch: sparse-geometry
regions:
  source: detector
