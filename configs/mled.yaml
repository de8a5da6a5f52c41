# The defaults of --arch mled, sized for two cores.
extends: regions
arch: mled
