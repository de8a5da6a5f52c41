# The defaults under --scst, for a model that copies keywords. Its tagger stays as it is.
extends: self-critical
tagger:
  folds: 0
train:
  epochs: 3
  learning_rate: 2.0e-4
