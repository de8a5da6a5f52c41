# SLED: one layer and one LSTM.
extends: small
arch: mled
decoder:
  levels: 1
