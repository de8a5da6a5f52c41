# The paper's network alone.
extends: matcher
encoder: siglip2
