# With keywords in each LSTM's first state.
extends: small
arch: image-transformer
decoder:
  fusion: hc
