# The budget that all ablations share: a minute or two each, on two cores.
extends: regions
arch: updown
encoder: siglip2
regions:
  grid: 4
  most: 16
  detector_size: 224
decoder:
  width: 128
  embedding: 128
  hidden: 128
train:
  epochs: 3
  learning_rate: 1.0e-2
