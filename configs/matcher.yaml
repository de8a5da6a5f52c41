# The defaults of --arch matcher, sized for two cores.
arch: matcher
train:
  epochs: 5
  batch_size: 48
  learning_rate: 1.5e-3
  weight_decay: 0.01
  clip_norm: 2
