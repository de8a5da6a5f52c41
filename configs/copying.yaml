# A tagger with an open vocabulary, and a decoder that copies its keywords.
arch: copying
encoder: siglip2
regions:
  grid: 5
keywords:
  threshold: 20
train:
  epochs: 8
  batch_size: 192 # Captions.
  learning_rate: 4.0e-3
search:
  beam_size: 5
