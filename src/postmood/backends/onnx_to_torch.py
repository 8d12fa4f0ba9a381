"""An OCR graph as a PyTorch module that torch.compile and CUDA graphs accept."""

import operator
from pathlib import Path

import onnx
import onnx2torch
import torch
from torch import Tensor, fx
from torch.nn import functional as F


def converted(graph: Path, dtype: torch.dtype) -> fx.GraphModule:
    """onnx2torch reads shapes, axes and scales out of tensors on each run; here they become plain numbers."""
    module = onnx2torch.convert(onnx.load(graph))
    for node in list(module.graph.nodes):
        if node.op != "call_module":
            continue
        layer = module.get_submodule(node.target)
        if getattr(layer, "torch_dtype", None) == torch.float32:  # the cast of the pixels
            layer.torch_dtype = dtype
        if plain := _PLAIN_FORMS.get(type(layer).__name__):
            data, *operands = node.args
            numbers = (operator.attrgetter(operand.target)(module).tolist() for operand in operands)
            node.op, node.target, node.args = "call_function", plain, (data, *numbers)
    module.graph.eliminate_dead_code()
    module.delete_all_unused_submodules()
    module.recompile()
    return module.to(dtype)


def _reshape(data: Tensor, shape: list[int]) -> Tensor:
    return data.reshape([size or data.shape[axis] for axis, size in enumerate(shape)])


def _slice(data: Tensor, starts: list[int], ends: list[int], axes: list[int], steps: list[int] | None = None) -> Tensor:
    index = [slice(None)] * data.ndim
    for position, axis in enumerate(axes):
        index[axis] = slice(starts[position], ends[position], steps[position] if steps else 1)
    return data[tuple(index)]


def _resize(data: Tensor, _region: list[float], scales: list[float]) -> Tensor:
    return F.interpolate(data, size=[size * int(scales[axis]) for axis, size in enumerate(data.shape) if axis >= 2])


_PLAIN_FORMS = {
    "OnnxReshape": _reshape,
    "OnnxSlice": _slice,
    "OnnxResize": _resize,
    "OnnxSqueezeDynamicAxes": torch.squeeze,
}
