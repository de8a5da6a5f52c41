# Up-Down at the size of Zhang and Li, whose baseline it is. This wants a GPU.
arch: updown
precision: float32
regions: # Add --set regions.source=imported --set regions.path=FEATURES for the papers' own.
  source: detector
  most: 100
decoder:
  width: 512
  embedding: 512
  hidden: 512
  attention: 512
train:
  epochs: 40
  patience: 40
  batch_size: 32
  learning_rate: 2.0e-4
  warmup: 0
  hold: 5 # The rate halves in each epoch after the sixth.
  halve_every: 1
  weight_decay: 0
  encoder_rate: 1
  second_momentum: 0.999
search:
  beam_size: 5
  max_length: 16
