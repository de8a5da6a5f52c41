# The model that ships with zhcap. tools/build_builtin.py gathers its data and trains it.
extends: copying
tagger:
  length: 1
  pair_repeats: 1
  voices: {seen: 0.6, imagined: 0, human: 0.4, foreign: 0}
  # Stricter than the defaults. It says less, and in the reading is good more often.
  least: 0.45
  least_detailed: 0.45
  grounding: 1.5
  support: 0.25
  copy_grounding: 1.25
  brevity: 2
search:
  beam_size: 8
  length_penalty: 0.5
train:
  epochs: 13
