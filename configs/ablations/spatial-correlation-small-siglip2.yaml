# The whole of --arch spatial-correlation, at the small budget.
extends: small
arch: spatial-correlation
