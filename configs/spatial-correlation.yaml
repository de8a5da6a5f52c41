# The defaults of --arch spatial-correlation, sized for two cores.
extends: regions
arch: spatial-correlation
