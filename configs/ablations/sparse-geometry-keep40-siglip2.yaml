# Each region attends to 40% of the regions.
extends: small
arch: sparse-geometry
decoder:
  keep: 0.4
