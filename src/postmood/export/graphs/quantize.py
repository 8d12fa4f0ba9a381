"""Int8 matrix products whose answer for a post does not depend on its batch.

ONNX Runtime's own dynamic quantisation takes one scale from the whole batch, so neighbours and
padding shift a result, and one outlier coarsens every token. Here each token has its own scale.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# Narrower products spend more time on scaling than int8 saves.
_MIN_WIDTH = 192
# Seven bits: x86 without VNNI adds pairs of products in 16 bits, which full-range weights overflow.
_WEIGHT_LIMIT = 63
_CONSTANTS = {
    "int8/last_axis": np.array([-1]),
    "int8/step": np.array(1 / 127, np.float32),
    "int8/tiny": np.array(1e-12, np.float32),
    "int8/zero_point": np.array(128, np.uint8),
}


def quantized(source: onnx.ModelProto) -> onnx.ModelProto:
    weights = {tensor.name: tensor for tensor in source.graph.initializer}
    nodes: list[onnx.NodeProto] = []
    added = dict(_CONSTANTS)
    converted: set[str] = set()
    for node in source.graph.node:
        weight = weights.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight is None or len(weight.dims) != 2 or min(weight.dims) < _MIN_WIDTH:
            nodes.append(node)
            continue
        tokens, product = node.input[0], node.output[0]
        if tokens not in converted:  # queries, keys and values share their input
            converted.add(tokens)
            nodes += _quantize_tokens(tokens)
        matrix = numpy_helper.to_array(weight)
        scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _WEIGHT_LIMIT
        added[f"{weight.name}/int8"] = np.rint(matrix / scales).astype(np.int8)
        added[f"{weight.name}/scale"] = (scales / 127).astype(np.float32)
        nodes += _integer_product(tokens, weight.name, product)
    used = {name for node in nodes for name in node.input}
    initializers = [*weights.values(), *(numpy_helper.from_array(array, name) for name, array in added.items())]
    graph = source.graph
    kept = [tensor for tensor in initializers if tensor.name in used]
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, kept, value_info=graph.value_info),
        ir_version=source.ir_version,
        opset_imports=source.opset_import,
    )


def _quantize_tokens(tokens: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Abs", [tokens], [f"{tokens}/magnitude"]),
        helper.make_node("ReduceMax", [f"{tokens}/magnitude", "int8/last_axis"], [f"{tokens}/largest"]),
        helper.make_node("Max", [f"{tokens}/largest", "int8/tiny"], [f"{tokens}/range"]),
        helper.make_node("Div", [tokens, f"{tokens}/range"], [f"{tokens}/unit"]),
        helper.make_node("QuantizeLinear", [f"{tokens}/unit", "int8/step", "int8/zero_point"], [f"{tokens}/uint8"]),
    ]


def _integer_product(tokens: str, weight: str, product: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("MatMulInteger", [f"{tokens}/uint8", f"{weight}/int8", "int8/zero_point"], [f"{product}/sum"]),
        helper.make_node("Cast", [f"{product}/sum"], [f"{product}/float"], to=TensorProto.FLOAT),
        helper.make_node("Mul", [f"{product}/float", f"{weight}/scale"], [f"{product}/unit"]),
        helper.make_node("Mul", [f"{product}/unit", f"{tokens}/range"], [product]),
    ]
