# The defaults under --init, for a model that copies keywords, such as the built-in one.
keywords:
  threshold: 20
tagger:
  folds: 0
  length: null
  pair_repeats: 1
  # The built-in model's strict grounding would hold back a new style's words.
  least: 0.35
  grounding: 0.3
  support: 0.1
  copy_grounding: 0.5
  brevity: 0
  train:
    epochs: 4
train:
  epochs: 8
  batch_size: 64
  learning_rate: 7.0e-4
  weight_decay: 0
search:
  beam_size: 5
