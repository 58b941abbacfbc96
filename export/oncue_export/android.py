"""What ONNX Runtime's Android package can do with a graph."""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def
from onnxruntime.tools.mobile_helpers import usability_checker

from oncue_device.errors import OnCueError

# The checker has no list for XNNPACK. ONNX Runtime's docs give these, most for 2D only, so the count is a ceiling.
_XNNPACK = ("AveragePool", "Conv", "ConvTranspose", "Gemm", "MatMul", "MaxPool", "QLinearConv", "Resize", "Softmax")


def examine(path: Path) -> dict[str, str]:
    """How many of its nodes each accelerator takes. Raises if the package cannot run it at all.

    The package is a full build, so it has the same CPU kernels as this computer's.
    """
    model = onnx.load(path, load_external_data=False)
    kernels = {
        (kernel.domain, kernel.op_name) for kernel in get_all_opkernel_def() if kernel.provider.startswith("CPU")
    }
    if lacking := {(node.domain, node.op_type) for node in model.graph.node} - kernels - {("", "Constant")}:
        raise OnCueError(
            f"ONNX Runtime for Android lacks {min(lacking)[1]}, which {path.parent.name} uses. Drop --target."
        )
    with TemporaryDirectory() as folder:
        (listing := Path(folder, "xnnpack.md")).write_text(
            "".join(f"|ai.onnx:{name}||\n" for name in _XNNPACK), "utf-8"
        )
        xnnpack = usability_checker.check_partitioning(
            model.graph, usability_checker._SupportedOpsChecker(listing), False
        )
    found = {"nnapi": usability_checker.check_nnapi_partitions(model, False), "xnnpack": xnnpack}
    return {
        name: f"{part.num_supported_nodes}/{part.num_nodes} nodes in {part.num_partitions} parts"
        for name, part in found.items()
    }
