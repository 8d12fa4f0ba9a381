"""Int8 matrix products whose answer for a post does not depend on its batch.

ONNX Runtime's own dynamic quantisation takes one scale from the whole batch, so neighbours and
padding shift a result, and one outlier coarsens every token. Here each token has its own scale.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from postmood.core.stages import Array, Arrays
from postmood.export.graphs.weights import array_of, vocabularies

_LEAST_WORK = 96
_TOKEN_LIMIT = 127
# Seven bits: x86 without VNNI adds pairs of products in 16 bits, which full-range weights overflow.
_WEIGHT_LIMIT = 63
_RUNTIME_DOMAIN = "com.microsoft"
_CONSTANTS = {
    "int8/last_axis": np.array([-1]),
    "int8/step": np.array(1 / _TOKEN_LIMIT, np.float32),
    "int8/tiny": np.array(1e-12, np.float32),
    "int8/zero_point": np.array(128, np.uint8),
}

Products = dict[str, Arrays]
"""Weight matrices by their input tensor's name, then by their product's. Queries, keys and values share an input."""


def is_worth_int8(inputs: int, outputs: int) -> bool:
    """Scaling costs time for each input and output, and int8 saves time for each weight."""
    return inputs * outputs >= _LEAST_WORK * (inputs + outputs)


def products_worth_int8(source: onnx.ModelProto, folder: Path) -> Products:
    weights = {tensor.name: tensor for tensor in source.graph.initializer}
    products: Products = defaultdict(dict)
    for node in source.graph.node:
        weight = weights.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight is not None and len(weight.dims) == 2 and is_worth_int8(*weight.dims):
            products[node.input[0]][node.output[0]] = array_of(weight, folder)
    return dict(products)


def _rounded(values: Array, axis: int, limit: int) -> tuple[Array, Array]:
    """Integers up to `limit`, and the step of each line along `axis`."""
    steps = np.maximum(np.abs(values).max(axis, keepdims=True), 1e-12) / limit
    return np.rint(values / steps).astype(np.int8), steps.astype(np.float32)


def quantized(source: onnx.ModelProto, folder: Path, products: Products, smoothing: Arrays) -> onnx.ModelProto:
    """The graph with `products` and its vocabulary in int8. An input in `smoothing` is first scaled by channel."""
    nodes: list[onnx.NodeProto] = []
    added, tables = dict(_CONSTANTS), vocabularies(source)
    for node in source.graph.node:
        tokens, output = next(iter(node.input), ""), node.output[0]
        if node.op_type == "Gather" and tokens in tables:
            # In parts, since each working copy of a whole vocabulary would take most of a gigabyte.
            parts = [_rounded(part, 1, _TOKEN_LIMIT) for part in np.array_split(array_of(tables[tokens], folder), 100)]
            added[f"{output}/table"], added[f"{output}/steps"] = map(np.concatenate, zip(*parts, strict=True))
            nodes += _integer_lookup(node.input[1], output)
        elif output in products.get(tokens, {}):
            matrix = products[tokens][output]
            if tokens in smoothing:
                added[f"{tokens}/smoothing"], matrix = smoothing[tokens], matrix / smoothing[tokens][:, None]
            if output == next(iter(products[tokens])):
                nodes += _quantize_tokens(tokens, len(matrix), smoothed=tokens in smoothing)
            added[f"{output}/weights"], [added[f"{output}/scales"]] = _rounded(matrix, 0, _WEIGHT_LIMIT)
            nodes += _integer_product(tokens, output)
        else:
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    model = helper.make_model(
        helper.make_graph(
            nodes,
            source.graph.name,
            source.graph.input,
            source.graph.output,
            [tensor for tensor in source.graph.initializer if tensor.name in used],
            value_info=source.graph.value_info,
        ),
        ir_version=source.ir_version,
        opset_imports=[*source.opset_import, helper.make_opsetid(_RUNTIME_DOMAIN, 1)],
    )
    model.graph.initializer.extend(numpy_helper.from_array(added.pop(name), name) for name in sorted(used & set(added)))
    return model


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
