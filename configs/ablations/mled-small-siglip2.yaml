# The whole of --arch mled, at the small budget.
extends: small
arch: mled
