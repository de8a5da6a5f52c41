# mled-siglip2, with keywords in each LSTM's first state.
extends: mled-siglip2
decoder:
  fusion: hc
