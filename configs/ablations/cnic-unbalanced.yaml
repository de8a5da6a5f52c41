# CNIC without balancing or a consensus, at a rate that it learns from. Add --fusion for any row.
decoder:
  balanced: false
consensus: 0
train:
  epochs: 8
  learning_rate: 1.0e-2
search:
  beam_size: 3
  length_penalty: 0.7
