# With BERT's words in place of the GRU's.
extends: matcher
encoder: siglip2
matcher:
  words: google-bert/bert-base-chinese
