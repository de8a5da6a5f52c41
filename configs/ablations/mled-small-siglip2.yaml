# The whole of --arch mled, at the small budget.
extends: small
arch: mled
decoder:
  balanced: false # As its row of docs/results.md was trained.
