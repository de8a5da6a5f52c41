# The defaults of --arch updown, sized for two cores.
extends: regions
arch: updown
