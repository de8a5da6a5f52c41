# MLED-NF: no fusion between levels.
extends: small
arch: mled
decoder:
  pyramid: false
