# Without weight optimisation, which we read as normalising the weights.
extends: matcher
encoder: siglip2
matcher:
  weighting: unnormalized
