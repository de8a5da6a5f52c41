# The defaults of --arch image-transformer, sized for two cores.
extends: regions
arch: image-transformer
