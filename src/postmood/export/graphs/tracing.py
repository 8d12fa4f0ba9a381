"""A checkpoint's stage from PyTorch to ONNX."""

import logging
import warnings

import onnx
import torch
from torch import nn

from postmood.core.stages import Arrays, StageSpec

OPSET = 21  # the first with both Gelu and quantisation in blocks


def traced_graph(module: nn.Module, spec: StageSpec, example: Arrays) -> onnx.ModelProto:
    """The batch and the token count stay dynamic."""
    arguments = tuple(torch.from_numpy(example[tensor.name]) for tensor in spec.inputs)
    dynamic = tuple(
        {axis: dim for axis, dim in enumerate(("batch", *tensor.dims)) if dim in ("batch", "tokens")}
        for tensor in spec.inputs
    )
    # The exporter's notes are about its own internals; the parity check judges the graph.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            arguments,
            input_names=[tensor.name for tensor in spec.inputs],
            output_names=[tensor.name for tensor in spec.outputs],
            dynamic_shapes=dynamic,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the builder's paths
    return model
