# The defaults of --arch cnic, sized for two cores.
arch: cnic
consensus: 24
train:
  epochs: 5
  learning_rate: 5.0e-3
search:
  beam_size: 20
  length_penalty: 1.0
