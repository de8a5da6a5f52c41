# How much a seed alone changes.
extends: updown-small-siglip2
seed: 2
