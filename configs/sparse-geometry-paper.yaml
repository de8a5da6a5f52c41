# The settings of Li and Jin. They go on with --scst --set train.learning_rate=2e-5.
extends: image-transformer-paper
arch: sparse-geometry
decoder:
  keep: 0.5
