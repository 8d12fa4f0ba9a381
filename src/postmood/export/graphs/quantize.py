"""Int8 matrix products whose answer for a post does not depend on its batch.

ONNX Runtime's own dynamic quantisation takes one scale from the whole batch, so neighbours and
padding shift a result, and one outlier coarsens every token. Here each token has its own scale.
"""

from collections import defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper

from postmood.core.stages import Arrays
from postmood.export.graphs.probing import inner_values

_LEAST_WORK = 96
# Seven bits: x86 without VNNI adds pairs of products in 16 bits, which full-range weights overflow.
_WEIGHT_LIMIT = 63
# A vocabulary is half or more of its encoder's memory once the rest is int8.
_LARGE_VOCABULARY = 10_000
_RUNTIME_DOMAIN = "com.microsoft"
_CONSTANTS = {
    "int8/last_axis": np.array([-1]),
    "int8/step": np.array(1 / 127, np.float32),
    "int8/tiny": np.array(1e-12, np.float32),
    "int8/zero_point": np.array(128, np.uint8),
}


def is_worth_int8(inputs: int, outputs: int) -> bool:
    """Scaling costs time for each input and output, and int8 saves time for each weight."""
    return inputs * outputs >= _LEAST_WORK * (inputs + outputs)


def has_int8_products(model: onnx.ModelProto) -> bool:
    return any(node.op_type == "MatMulIntegerToFloat" for node in model.graph.node)


def quantized(source: onnx.ModelProto, smoothing_inputs: Arrays | None = None) -> onnx.ModelProto:
    weights = {tensor.name: tensor for tensor in source.graph.initializer}
    # By input tensor, then by product: queries, keys and values share their input.
    matrices: dict[str, Arrays] = defaultdict(dict)
    for node in source.graph.node:
        weight = weights.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight is not None and len(weight.dims) == 2 and is_worth_int8(*weight.dims):
            matrices[node.input[0]][node.output[0]] = numpy_helper.to_array(weight)
    smoothing = _smoothing(source, matrices, smoothing_inputs) if smoothing_inputs and matrices else {}
    nodes: list[onnx.NodeProto] = []
    added = _CONSTANTS | {f"{tokens}/smoothing": factors for tokens, factors in smoothing.items()}
    for node in source.graph.node:
        tokens, product = next(iter(node.input), ""), node.output[0]
        if node.op_type == "Gather" and tokens in weights and weights[tokens].dims[:1] > [_LARGE_VOCABULARY]:
            table = numpy_helper.to_array(weights[tokens])
            steps = np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-12) / 127
            added |= {f"{product}/table": np.rint(table / steps).astype(np.int8), f"{product}/steps": steps}
            nodes += _integer_lookup(node.input[1], product)
            continue
        if product not in matrices.get(tokens, {}):
            nodes.append(node)
            continue
        matrix = matrices[tokens][product] / (smoothing[tokens][:, None] if smoothing else 1)
        if product == next(iter(matrices[tokens])):
            nodes += _quantize_tokens(tokens, len(matrix), smoothed=tokens in smoothing)
        scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _WEIGHT_LIMIT
        added[f"{product}/weights"] = np.rint(matrix / scales).astype(np.int8)
        added[f"{product}/scales"] = scales.astype(np.float32)
        nodes += _integer_product(tokens, product)
    used = {name for node in nodes for name in node.input}
    initializers = [*weights.values(), *(numpy_helper.from_array(array, name) for name, array in added.items())]
    graph = source.graph
    kept = [tensor for tensor in initializers if tensor.name in used]
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, kept, value_info=graph.value_info),
        ir_version=source.ir_version,
        opset_imports=[*source.opset_import, helper.make_opsetid(_RUNTIME_DOMAIN, 1)],
    )


def _smoothing(source: onnx.ModelProto, matrices: dict[str, Arrays], inputs: Arrays) -> Arrays:
    """A factor for each input channel that moves half of its size into the weights, as in SmoothQuant."""
    factors = {}
    for tokens, values in zip(matrices, inner_values(source, list(matrices), inputs), strict=True):
        size = np.sqrt(np.square(values).reshape(-1, values.shape[-1]).mean(axis=0))
        weight_size = np.abs(np.hstack(list(matrices[tokens].values()))).max(axis=1)
        # A channel that these few inputs leave quiet may be loud for others.
        factors[tokens] = np.sqrt((weight_size + 1e-8) / (np.maximum(size, np.median(size)) + 1e-8))
    return factors


def _quantize_tokens(tokens: str, width: int, *, smoothed: bool) -> list[onnx.NodeProto]:
    """A block as wide as a token gives it its own scale in one pass. No step but the last writes a large tensor."""
    values = f"{tokens}/smooth" if smoothed else tokens
    scaling = [values, f"{tokens}/step", f"{tokens}/zero_points"]
    return [
        *([helper.make_node("Mul", [tokens, f"{tokens}/smoothing"], [values])] if smoothed else []),
        helper.make_node("ReduceMax", [values, "int8/last_axis"], [f"{tokens}/highest"]),
        helper.make_node("ReduceMin", [values, "int8/last_axis"], [f"{tokens}/lowest"]),
        helper.make_node("Neg", [f"{tokens}/lowest"], [f"{tokens}/deepest"]),
        helper.make_node("Max", [f"{tokens}/highest", f"{tokens}/deepest", "int8/tiny"], [f"{tokens}/range"]),
        helper.make_node("Mul", [f"{tokens}/range", "int8/step"], [f"{tokens}/step"]),
        helper.make_node("Shape", [f"{tokens}/step"], [f"{tokens}/rows"]),
        helper.make_node("Expand", ["int8/zero_point", f"{tokens}/rows"], [f"{tokens}/zero_points"]),
        helper.make_node("QuantizeLinear", scaling, [f"{tokens}/uint8"], axis=-1, block_size=width),
    ]


def _integer_product(tokens: str, product: str) -> list[onnx.NodeProto]:
    operands = [f"{tokens}/uint8", f"{product}/weights", "int8/step", f"{product}/scales", "int8/zero_point"]
    return [
        helper.make_node("MatMulIntegerToFloat", operands, [f"{product}/unscaled"], domain=_RUNTIME_DOMAIN),
        helper.make_node("Mul", [f"{product}/unscaled", f"{tokens}/range"], [product]),
    ]


def _integer_lookup(ids: str, words: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Gather", [f"{words}/table", ids], [f"{words}/int8"]),
        helper.make_node("Gather", [f"{words}/steps", ids], [f"{words}/step"]),
        helper.make_node("Cast", [f"{words}/int8"], [f"{words}/unscaled"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", [f"{words}/unscaled", f"{words}/step"], [words]),
    ]
