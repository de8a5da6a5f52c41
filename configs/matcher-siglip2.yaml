# The matcher for search: the paper's network, mixed with SigLIP 2's towers, tuned.
extends: matcher
encoder: siglip2
matcher:
  towers: true
