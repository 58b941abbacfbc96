"""The engines that run the models: ONNX Runtime and PyTorch."""
