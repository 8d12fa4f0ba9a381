"""Wide 1 x 1 convolutions as matrix products over channels-last pixels, which `quantize` can make int8.

PP-OCR's blocks expand, apply GELU and project, so the wide middle never changes its layout.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import onnx
from onnxscript import ir, optimizer, rewriter

from postmood.export.graphs import OPSET
from postmood.export.graphs.quantize import is_worth_int8


def with_matrix_products(source: onnx.ModelProto) -> onnx.ModelProto:
    # Exporters differ in whether a convolution holds its bias or is followed by it.
    blocks = [_block(*forms) for forms in product((_bias_after, _bias_within), repeat=2)]
    rules = [rewriter.pattern.RewriteRule(block, _products, _is_wide_and_pointwise) for block in blocks]
    return optimizer.optimize(rewriter.rewrite(onnx.version_converter.convert_version(source, OPSET), rules))


def _bias_after(op: Any, x: Any, kernel: Any, bias: Any) -> Any:
    return op.Add(op.Conv(x, kernel, strides=[1, 1], group=1), bias)


def _bias_within(op: Any, x: Any, kernel: Any, bias: Any) -> Any:
    return op.Conv(x, kernel, bias, strides=[1, 1], group=1)


def _block(first: Callable[..., Any], second: Callable[..., Any]) -> Callable[..., Any]:
    def pattern(op: Any, x: Any, expand: Any, expand_bias: Any, project: Any, project_bias: Any) -> Any:
        wide = first(op, x, expand, expand_bias)
        gelu = op.Mul(op.Mul(wide, op.Add(op.Erf(op.Div(wide, 2**0.5)), 1.0)), 0.5)
        return second(op, gelu, project, project_bias)

    return pattern


def _is_wide_and_pointwise(context: Any, expand: Any, project: Any, **others: Any) -> bool:
    return all(one.shape[2:] == (1, 1) and is_worth_int8(*one.shape[:2]) for one in (expand, project))


def _products(op: Any, x: Any, expand: Any, expand_bias: Any, project: Any, project_bias: Any) -> Any:
    def layer(values: Any, kernel: Any, bias: Any) -> Any:
        matrix = np.ascontiguousarray(kernel.const_value.numpy()[:, :, 0, 0].T)
        multiplied = op.MatMul(values, op.initializer(ir.tensor(matrix), f"{kernel.name}/matrix"))
        return op.Add(multiplied, op.initializer(ir.tensor(bias.const_value.numpy().ravel()), f"{kernel.name}/bias"))

    wide = layer(op.Transpose(x, perm=[0, 2, 3, 1]), expand, expand_bias)
    return op.Transpose(layer(op.Gelu(wide), project, project_bias), perm=[0, 3, 1, 2])
