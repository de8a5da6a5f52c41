# With keywords in each LSTM's first state.
extends: small
arch: spatial-correlation
decoder:
  fusion: hc
