# The most accurate matcher. It needs the `train` extra whenever it runs, for BERT.
extends: matcher-siglip2
matcher:
  words: google-bert/bert-base-chinese
