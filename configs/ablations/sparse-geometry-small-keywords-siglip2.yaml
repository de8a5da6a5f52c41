# With keywords in each LSTM's first state.
extends: small
arch: sparse-geometry
decoder:
  fusion: hc
