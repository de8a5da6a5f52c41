# image-transformer-siglip2, with keywords in each LSTM's first state.
extends: image-transformer-siglip2
decoder:
  fusion: hc
