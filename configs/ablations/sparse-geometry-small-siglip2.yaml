# The whole of --arch sparse-geometry, at the small budget.
extends: small
arch: sparse-geometry
