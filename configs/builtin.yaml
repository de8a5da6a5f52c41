# The model that ships with zhcap:
#   zhcap train --config builtin --data FLICKR8K_CN --sentences COCO_CN_SENTENCES
encoder: siglip2
open_vocabulary:
  enabled: true
decoder:
  visual_dropout: 0.2
keywords:
  threshold: 20
  dropout: 0.2
  train:
    epochs: 5
    learning_rate: 3.0e-3
    weight_decay: 0.3
train:
  epochs: 7
  batch_size: 96
search:
  beam_size: 5
