# ImageTF on DETR's boxes.
extends: small
arch: image-transformer
regions:
  source: detector
