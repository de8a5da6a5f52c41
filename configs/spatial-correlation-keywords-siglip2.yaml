# spatial-correlation-siglip2, with keywords in each LSTM's first state.
extends: spatial-correlation-siglip2
decoder:
  fusion: hc
