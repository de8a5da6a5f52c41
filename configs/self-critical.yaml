# The defaults under --scst. The starting model sets the architecture, the search and the data.
scst:
  enabled: true
keywords:
  noise: 0.5
train:
  epochs: 5
  patience: 5
  learning_rate: 1.0e-3
  averaging: 0.2
  encoder_rate: 0.1
  weight_decay: 0
