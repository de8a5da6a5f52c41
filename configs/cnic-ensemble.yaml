# The paper's four fusions as one model, which averages them at each word.
members:
  - fusion: hc
  - fusion: c
  - fusion: h
  - fusion: x
