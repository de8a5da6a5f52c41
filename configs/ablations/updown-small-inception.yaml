# Up-Down on Inception-v3's grid.
extends: small
arch: updown
encoder: inception
