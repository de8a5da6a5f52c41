# The sizes of Diao et al. 2021, as which we read Zhang's paper. This wants a GPU.
arch: matcher
precision: float32
regions: # Add --set regions.source=imported --set regions.path=FEATURES for the papers' own.
  source: detector
  most: 36
  least: 36
matcher:
  embedding: 300
  width: 1024
  similarity: 256
  dropout: 0.1
train:
  epochs: 30
  patience: 30
  batch_size: 128
  learning_rate: 2.0e-4
  warmup: 0
  halve_every: 20
  cut_to: 0.1
  clip_norm: 2
  weight_decay: 0
  encoder_rate: 1
  second_momentum: 0.999
