# Each region attends to 70% of the regions.
extends: small
arch: sparse-geometry
decoder:
  keep: 0.7
