"""Photos and texts to features, on ONNX Runtime, and the cache that keeps them."""
