# The whole of --arch updown, at the small budget.
extends: small
arch: updown
