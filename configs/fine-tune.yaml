# The defaults under --init. The starting model sets the architecture, encoder and tokenizer.
keywords:
  folds: 0
  train:
    epochs: 2
    learning_rate: 1.0e-4
    weight_decay: 0
train:
  epochs: 8
  learning_rate: 2.0e-3
  weight_decay: 0
