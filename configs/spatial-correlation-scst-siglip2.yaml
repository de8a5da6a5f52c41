# Self-critical training of spatial-correlation-siglip2, the best region model on validation data.
init: runs/spatial-correlation-siglip2
scst:
  enabled: true
train:
  epochs: 1
