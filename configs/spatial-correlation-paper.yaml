# The settings of Zhang and Li. This wants a GPU.
extends: updown-paper
arch: spatial-correlation
decoder:
  layers: 6
  heads: 8
  feed_forward: 2048 # Our reading.
  boxes: add
  top: 1
