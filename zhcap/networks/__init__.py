"""The torch modules other than decoders, and their export to ONNX."""
