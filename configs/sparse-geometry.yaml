# The defaults of --arch sparse-geometry, sized for two cores.
extends: regions
arch: sparse-geometry
