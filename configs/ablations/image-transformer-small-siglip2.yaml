# The whole of --arch image-transformer, at the small budget.
extends: small
arch: image-transformer
