"""Mixed precision, written into the graph, since TensorRT's networks are strongly typed."""

import warnings

import onnx
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

# Each sums or exponentiates many values, which FP16 overflows or rounds away.
FP32_OPERATORS = ["LayerNormalization", "Softmax", "ReduceMean", "ReduceL2", "GlobalAveragePool"]


def mixed_precision(graph: onnx.ModelProto) -> onnx.ModelProto:
    """FP16 inside, with the inputs' and outputs' types unchanged."""
    # Resize copies nearest values, which is exact in FP16; the converter keeps its scales in fp32.
    blocked = [name for name in DEFAULT_OP_BLOCK_LIST if name != "Resize"] + FP32_OPERATORS
    with warnings.catch_warnings(action="ignore"):  # about each weight too small for FP16
        model = OnnxModel(convert_float_to_float16(graph, keep_io_types=True, op_block_list=blocked))
    model.topological_sort()  # the converter appends its casts at the end
    del model.model.graph.value_info[:]  # and calls the weights that it left in fp32 FP16
    return model.model
