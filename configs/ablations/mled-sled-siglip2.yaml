# SLED: one layer and one LSTM.
extends: small
arch: mled
decoder:
  levels: 1
  balanced: false # As its row of docs/results.md was trained.
