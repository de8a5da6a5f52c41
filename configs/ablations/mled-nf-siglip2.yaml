# MLED-NF: no fusion between levels.
extends: small
arch: mled
decoder:
  pyramid: false
  balanced: false # As its row of docs/results.md was trained.
