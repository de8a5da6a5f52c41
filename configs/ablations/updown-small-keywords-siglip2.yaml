# With keywords in each LSTM's first state.
extends: small
arch: updown
decoder:
  fusion: hc
