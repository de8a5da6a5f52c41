# Self-critical training of cnic-hc-siglip2.
init: runs/cnic-hc-siglip2
scst:
  enabled: true
