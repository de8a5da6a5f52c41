# The defaults of --arch matcher, sized for two cores.
arch: matcher
regions:
  grid: 4
train:
  epochs: 4
  batch_size: 32
  learning_rate: 4.0e-3
  weight_decay: 0.01
  clip_norm: 2
