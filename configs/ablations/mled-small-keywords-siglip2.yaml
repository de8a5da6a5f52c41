# With keywords in each LSTM's first state.
extends: small
arch: mled
decoder:
  fusion: hc
