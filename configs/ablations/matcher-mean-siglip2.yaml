# Without weight control.
extends: matcher
encoder: siglip2
matcher:
  weighting: mean
