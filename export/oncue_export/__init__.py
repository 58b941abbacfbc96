"""From PyTorch to the ONNX bundle that the host runs."""
