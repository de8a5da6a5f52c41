# The model that ships with zhcap. tools/build_builtin.py gathers its data and trains it.
extends: copying
tagger:
  length: 1
train:
  epochs: 12
