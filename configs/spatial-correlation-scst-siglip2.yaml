# Self-critical training of spatial-correlation-siglip2.
init: runs/spatial-correlation-siglip2
scst:
  enabled: true
train:
  epochs: 1
