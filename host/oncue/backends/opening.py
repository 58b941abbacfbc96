"""The engine for a bundle, whichever model it holds."""

from oncue.backends.native_onnx import NativeOnnxBackend
from oncue.backends.onnx import LoadedGraph, Loader, OnnxBackend
from oncue.bundle import Bundle


def open_backend(bundle: Bundle, loader: Loader = LoadedGraph) -> OnnxBackend:
    layout = bundle.manifest.layout
    return NativeOnnxBackend(bundle, layout, loader) if layout else OnnxBackend(bundle, loader)
