# Each region attends to 60% of the regions.
extends: small
arch: sparse-geometry
decoder:
  keep: 0.6
