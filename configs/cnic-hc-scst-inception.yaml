# Self-critical training of cnic-hc-inception.
init: runs/cnic-hc-inception
scst:
  enabled: true
