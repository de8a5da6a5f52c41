# ImageTF_CR: geometry without sparsity.
extends: small
arch: sparse-geometry
decoder:
  keep: 1
