"""A stage on a GPU: an FP16 module, fused by torch.compile and replayed as CUDA graphs."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from postmood.backends.torch_modules import load_stage_module
from postmood.core.checkpoint import Manifest
from postmood.core.stages import (
    GPU_BATCH_SIZES,
    GPU_SHAPES,
    IMAGE_ENCODER,
    OCR_STAGES,
    Array,
    Arrays,
    StageSpec,
    bucket,
)
from postmood.export.graphs.torch_stage import StageModule

# The other two stages are matrix products, and gain nothing for their half minute of compiling.
_COMPILED = (*OCR_STAGES, IMAGE_ENCODER)
# PyTorch 2.11 fails in this analysis on the recogniser's dynamic width.
_COMPILE_OPTIONS: dict[str, Any] = {"triton.coalesce_tiling_analysis": False}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Replay:
    """A graph that copies its pinned inputs to the GPU, runs, and copies the outputs back."""

    graph: torch.cuda.CUDAGraph
    inputs: dict[str, Array]
    outputs: dict[str, Array]


class CudaStage:
    """Every shape is captured at the start, so no post waits for a capture."""

    def __init__(self, folder: Path, spec: StageSpec, device_index: int = 0) -> None:
        log.info("Preparing %s on the GPU (minutes the first time, then cached by PyTorch)", spec.name)
        device = torch.device("cuda", device_index)
        module = StageModule(load_stage_module(folder, spec, device), spec)
        module.to(memory_format=torch.channels_last)
        self._module = module  # the graphs point into its weights
        self._spec, self._lock, self._stream = spec, threading.Lock(), torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()
        shapes = GPU_SHAPES.of_stage(spec, {} if spec in OCR_STAGES else Manifest.load(folder).sizes)
        self._varying_axes = [
            [0, *(axis for axis, size in enumerate(shape, 1) if size != shapes[-1][name][axis - 1])]
            for name, shape in shapes[0].items()
        ]
        run = torch.compile(module, options=_COMPILE_OPTIONS) if spec in _COMPILED else module
        torch.cuda.synchronize(device)
        with torch.cuda.stream(self._stream), torch.no_grad():
            # Largest first: the graphs share memory, and the rest fit in what the first one takes.
            self._replays = {
                (batch, *shape.values()): self._capture(run, [(batch, *dims) for dims in shape.values()])
                for shape in reversed(shapes)
                for batch in reversed(GPU_BATCH_SIZES)
            }
        torch.cuda.empty_cache()  # of the first runs; the graphs have their own pool

    def _capture(self, run: Callable[[list[Tensor]], list[Tensor]], shapes: list[tuple[int, ...]]) -> _Replay:
        spec = self._spec
        inputs = {
            tensor.name: torch.ones(shape, dtype=getattr(torch, tensor.dtype), pin_memory=True)
            for tensor, shape in zip(spec.inputs, shapes, strict=True)
        }

        def upload_and_run() -> list[Tensor]:
            on_gpu = [tensor.to(self._stream.device, non_blocking=True) for tensor in inputs.values()]
            for tensor, axes in zip(on_gpu, self._varying_axes, strict=True):
                torch._dynamo.maybe_mark_dynamic(tensor, axes)  # one compilation serves every shape
            return run(on_gpu)

        # A first run compiles and picks kernels, which a capture may not do.
        outputs = [torch.empty(output.shape, dtype=output.dtype, pin_memory=True) for output in upload_and_run()]
        graph = torch.cuda.CUDAGraph()
        self._stream.synchronize()
        graph.capture_begin(self._pool, capture_error_mode="thread_local")
        for output, result in zip(outputs, upload_and_run(), strict=True):
            output.copy_(result, non_blocking=True)
        graph.capture_end()
        return _Replay(
            graph,
            {name: tensor.numpy() for name, tensor in inputs.items()},
            {tensor.name: output.numpy() for tensor, output in zip(spec.outputs, outputs, strict=True)},
        )

    def __call__(self, inputs: Arrays) -> Arrays:
        count = len(inputs[self._spec.inputs[0].name])
        replay = self._replays[bucket(count, GPU_BATCH_SIZES), *(inputs[t.name].shape[1:] for t in self._spec.inputs)]
        # Rows past `count` keep older inputs; rows never mix, and their answers are dropped.
        with self._lock, torch.cuda.stream(self._stream):
            for name, array in inputs.items():
                replay.inputs[name][:count] = array
            replay.graph.replay()
            self._stream.synchronize()
            return {name: array[:count].copy() for name, array in replay.outputs.items()}
