# Each region attends to 30% of the regions.
extends: small
arch: sparse-geometry
decoder:
  keep: 0.3
