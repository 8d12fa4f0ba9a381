"""Mixed precision, written into the graph, since TensorRT's networks are strongly typed."""

import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import external_data_helper, numpy_helper
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from postmood.export.graphs.weights import array_of, vocabularies

# Each sums or exponentiates many values, which FP16 overflows or rounds away.
FP32_OPERATORS = ["LayerNormalization", "Softmax", "ReduceMean", "ReduceL2", "GlobalAveragePool"]


def mixed_precision(path: Path) -> onnx.ModelProto:
    """The graph in that file, with FP16 inside and its inputs' and outputs' types unchanged."""
    graph = onnx.load(path, load_external_data=False)
    # The converter makes many copies of each weight, so a vocabulary goes through it as one row.
    tables = {}
    for name, tensor in vocabularies(graph).items():
        tables[name] = array_of(tensor, path.parent)
        tensor.CopyFrom(numpy_helper.from_array(tables[name][:1], name))
    external_data_helper.load_external_data_for_model(graph, str(path.parent))
    described = [value for value in graph.graph.value_info if value.name not in tables]
    graph.graph.ClearField("value_info")
    graph.graph.value_info.extend(described)
    # Resize copies nearest values, which is exact in FP16; the converter keeps its scales in fp32.
    blocked = [name for name in DEFAULT_OP_BLOCK_LIST if name != "Resize"] + FP32_OPERATORS
    with warnings.catch_warnings(action="ignore"):  # about each weight too small for FP16
        model = OnnxModel(convert_float_to_float16(graph, keep_io_types=True, op_block_list=blocked))
    model.topological_sort()  # the converter appends its casts at the end
    del model.model.graph.value_info[:]  # and calls the weights that it left in fp32 FP16
    for tensor in model.model.graph.initializer:
        if tensor.name in tables:
            tensor.dims[0], tensor.raw_data = len(tables[tensor.name]), tables[tensor.name].astype(np.float16).tobytes()
    return model.model
