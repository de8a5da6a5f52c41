# The settings of Li and Zhang. This wants a GPU.
arch: mled
precision: float32
regions: # Add --set regions.source=imported --set regions.path=FEATURES for the papers' own.
  source: detector
  most: 50
decoder:
  balanced: false
  width: 512
  embedding: 512
  hidden: 512
  attention: 512
train:
  epochs: 20
  patience: 20
  learning_rate: 4.0e-4
  warmup: 0.05 # Our reading: their 10,000 steps on COCO are about one epoch.
  warmup_rate: 1.0e-6
  clip_norm: 0
  clip_value: 0.1
  weight_decay: 0
  encoder_rate: 1
  second_momentum: 0.999
search:
  beam_size: 3
