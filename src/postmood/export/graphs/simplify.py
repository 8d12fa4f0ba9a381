"""Rewrites that keep an OCR graph's answers and suit it to FP16 and to CUDA graphs."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxscript import optimizer, rewriter

from postmood.export.graphs.probing import inner_values


def simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    layer_norm = rewriter.pattern.RewriteRule(_layer_norm_in_parts, _layer_norm)
    model = rewriter.rewrite(optimizer.optimize(model), [layer_norm])
    _spell_out_padding(model)
    _spell_out_regions(model)
    _freeze_reshapes(model)
    return optimizer.optimize(model)


def _layer_norm_in_parts(op: Any, x: Any, epsilon: Any, scale: Any, bias: Any) -> Any:
    """Its squares overflow FP16; as one node it can be kept in fp32."""
    centred = op.Sub(x, op.ReduceMean(x, axes=[-1]))
    deviation = op.Sqrt(op.Add(op.ReduceMean(op.Pow(centred, 2.0), axes=[-1]), epsilon))
    return op.Add(op.Mul(op.Div(centred, deviation), scale), bias)


def _layer_norm(op: Any, x: Any, epsilon: Any, scale: Any, bias: Any) -> Any:
    return op.LayerNormalization(x, scale, bias, axis=-1, epsilon=epsilon.const_value.numpy().item())


def _spell_out_padding(model: onnx.ModelProto) -> None:
    """onnx2torch has no `auto_pad`. At stride 1, the padding does not depend on the input."""
    for node in model.graph.node:
        values = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        steps = {*values.get("strides", [1]), *values.get("dilations", [1])}
        if values.get("auto_pad") == b"SAME_UPPER" and steps == {1}:
            kernel = values["kernel_shape"]
            del values["auto_pad"], node.attribute[:]
            values["pads"] = [(size - 1) // 2 for size in kernel] + [size // 2 for size in kernel]
            node.attribute.extend(helper.make_attribute(name, value) for name, value in values.items())


def _spell_out_regions(model: onnx.ModelProto) -> None:
    """From opset 13, a `Resize` may leave out its unused region. The PyTorch conversion takes operands by position."""
    for node in model.graph.node:
        if node.op_type == "Resize" and not node.input[1]:
            node.input[1] = f"{node.output[0]}/region"
            model.graph.initializer.append(numpy_helper.from_array(np.zeros(0, np.float32), node.input[1]))


def _freeze_reshapes(model: onnx.ModelProto) -> None:
    """A shape computed while running stalls a GPU. Two trial runs show which dimensions vary."""
    constants = {tensor.name for tensor in model.graph.initializer}
    reshapes = [node for node in model.graph.node if node.op_type == "Reshape" and node.input[1] not in constants]
    if not reshapes:
        return
    [image], names = model.graph.input, [node.output[0] for node in reshapes]
    height = image.type.tensor_type.shape.dim[2].dim_value
    trials = (
        inner_values(model, names, {image.name: np.zeros(shape, np.float32)})
        for shape in ((2, 3, height or 64, 64), (3, 3, height or 96, 96))
    )
    for node, first, second in zip(reshapes, *trials, strict=True):
        # 0 copies the batch size, and -1 takes what is left.
        shape = [0] + [a if a == b else -1 for a, b in zip(first.shape[1:], second.shape[1:], strict=True)]
        if (first.shape[0], second.shape[0]) == (2, 3) and shape.count(-1) <= 1:
            node.input[1] = f"{node.output[0]}/shape"
            model.graph.initializer.append(numpy_helper.from_array(np.array(shape), node.input[1]))
