# MLED as the paper has it, with levels that saturate its LSTMs.
extends: mled-small-siglip2
decoder:
  balanced: false
