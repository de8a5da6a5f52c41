# The defaults under --scst. The starting model sets the architecture, the search and the data.
scst:
  enabled: true
train:
  epochs: 3
  learning_rate: 4.0e-4
  encoder_rate: 0.1
  weight_decay: 0
