# The settings of Li and Jin, who keep those of He et al. This wants a GPU.
arch: image-transformer
precision: float32
regions: # Add --set regions.source=imported --set regions.path=FEATURES for the papers' own.
  source: detector
  most: 100
decoder:
  width: 1024
  embedding: 1024
  hidden: 1024
  layers: 3
  heads: 8
  feed_forward: 2048 # Our reading.
train:
  epochs: 30
  patience: 30
  batch_size: 10
  learning_rate: 2.0e-4
  warmup: 0
  halve_every: 3
  cut_to: 0.8
  weight_decay: 0
  encoder_rate: 1
  second_momentum: 0.999
search:
  beam_size: 3
