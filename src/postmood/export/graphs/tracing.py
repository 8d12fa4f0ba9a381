"""A checkpoint's stage from PyTorch to ONNX."""

import logging
import warnings
from pathlib import Path

import torch
from torch import nn

from postmood.core.stages import Arrays, StageSpec
from postmood.export.graphs import OPSET
from postmood.export.graphs.weights import FP32_WEIGHTS, save_graph


def write_traced_graph(module: nn.Module, spec: StageSpec, example: Arrays, path: Path) -> None:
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
    for node in program.model.graph:
        node.metadata_props.clear()  # These are stack traces, with the builder's paths.
    save_graph(program.model, path, FP32_WEIGHTS)
