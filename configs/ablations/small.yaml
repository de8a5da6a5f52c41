# The budget that all ablations share: about six minutes each, on one core.
extends: regions
arch: updown
encoder: siglip2
regions:
  grid: 4
  most: 16
  detector_size: 224
train:
  epochs: 5
