# updown-siglip2, with keywords in each LSTM's first state.
extends: updown-siglip2
decoder:
  fusion: hc
