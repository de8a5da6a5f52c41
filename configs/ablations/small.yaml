# The budget that all ablations share: about six minutes on two cores.
extends: regions
encoder: siglip2
train:
  epochs: 4
