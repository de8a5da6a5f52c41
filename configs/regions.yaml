# What the region captioners' defaults share.
train:
  epochs: 6
  learning_rate: 6.0e-3
  encoder_rate: 0.1
