# Self-critical training of updown-siglip2.
init: runs/updown-siglip2
scst:
  enabled: true
