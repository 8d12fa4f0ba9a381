"""A graph whose weights lie in a file beside it.

ONNX Runtime maps such a file into memory, so a large vocabulary costs nothing to load, and processes share it.
"""

from pathlib import Path

import numpy as np
import onnx
import onnx_ir
from onnx import external_data_helper, helper, numpy_helper

from postmood.core.stages import Array

FP32_WEIGHTS, INT8_WEIGHTS = "fp32.weights", "int8.weights"
_LARGE_VOCABULARY = 10_000
_PAGE = 4096


def save_graph(model: onnx_ir.Model, path: Path, weights_name: str) -> None:
    """Weights that `model` leaves in a file must be in the same folder; they are copied over."""
    onnx_ir.external_data.set_base_dir(model.graph, path.parent)
    onnx_ir.save(
        model, path, external_data=weights_name, size_threshold_bytes=_PAGE, alignment=_PAGE, align_threshold=0
    )


def array_of(tensor: onnx.TensorProto, folder: Path) -> Array:
    if not external_data_helper.uses_external_data(tensor):
        return numpy_helper.to_array(tensor)
    place = external_data_helper.ExternalDataInfo(tensor)
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    return np.asarray(np.memmap(folder / place.location, dtype, "r", place.offset or 0, tuple(tensor.dims)))


def vocabularies(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    """The large tables that the graph looks words up in, by name."""
    looked_up = {node.input[0] for node in model.graph.node if node.op_type == "Gather"}
    return {t.name: t for t in model.graph.initializer if t.name in looked_up and t.dims[:1] > [_LARGE_VOCABULARY]}
