# The model that ships with zhcap. tools/build_builtin.py gathers its data and trains it.
extends: copying
tagger:
  length: 1
  pair_repeats: 1
  voices: {seen: 0.5, imagined: 0, human: 0.5, foreign: 0}
train:
  epochs: 7
