# sparse-geometry-siglip2, with keywords in each LSTM's first state.
extends: sparse-geometry-siglip2
decoder:
  fusion: hc
