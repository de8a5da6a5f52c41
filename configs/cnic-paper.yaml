# The settings of Liu, Ma, Wu and Sun, section 3.2. This wants a GPU.
# "Our reading" marks what the paper leaves out. Add --set keywords.finetune=true to train VGG-16 too.
encoder: inception
precision: float32
vocabulary_threshold: 4
decoder:
  balanced: false
  fusion: hc
  embedding: 512
  hidden: 512
  init_range: 0.08
keywords:
  threshold: 40
  head: conv
  encoder: vgg16
  folds: 0
  noise: 0.5 # Our reading: four more networks for out-of-fold predictions would cost too much.
  train:
    optimizer: sgd
    batch_size: 10
    learning_rate: 0.01
    momentum: 0.9
    weight_decay: 0.0005
    epochs: 30 # Our reading of "until convergence", like the next three.
    halve_every: 10
    warmup: 0
    clip_norm: 5
train:
  optimizer: sgd
  learning_rate: 1.0
  momentum: 0
  weight_decay: 0
  warmup: 0
  batch_size: 6 # Our reading: 30 captions, so 170 epochs are the paper's 170,000 steps.
  epochs: 170
  halve_every: 25 # Our reading, like the next two.
  patience: 30
  clip_norm: 5
search:
  beam_size: 3
  length_penalty: 0
consensus: 0
