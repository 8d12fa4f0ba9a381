"""The `tensorrt` target: FP16 engines, which Triton runs natively and `TensorRtStage` runs in this process."""

import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from postmood.backends.base import Target
from postmood.core.errors import PostmoodError, needs_extra
from postmood.core.stages import GPU_BATCH_SIZES, GPU_SHAPES, Array, Arrays, Shapes, Stage, StageSpec

if TYPE_CHECKING:
    from postmood.export.graphs.build import Exportable

PLAN_FILE = "model.plan"


@dataclass(frozen=True)
class TensorRt(Target):
    name: str = "tensorrt"
    shapes: Shapes = GPU_SHAPES

    is_gpu = True
    triton_backend = "tensorrt"

    def build_stage(self, source: "Exportable", folder: Path) -> None:
        from postmood.backends.tensorrt_engines import build_engine
        from postmood.export.graphs.half import mixed_precision
        from postmood.export.graphs.parity import record_parity

        with TemporaryDirectory(dir=folder) as scratch:
            source.write_graph(path := Path(scratch, "model.onnx"))
            graph = mixed_precision(path)
        shapes = self.shapes.of_stage(source.spec, source.sizes)
        plan = build_engine(graph, shapes, self.shapes.max_batch, self.platform())
        (folder / PLAN_FILE).write_bytes(plan)
        record_parity(TensorRtStage(folder, source.spec), source, self.shapes, "fp16", folder)

    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        return TensorRtStage(folder, spec)

    def triton_config(self, spec: StageSpec, sizes: Mapping[str, int], cores: int) -> dict[str, Any]:
        # A CUDA graph may serve a smaller batch, but never a smaller shape, whose rows are laid out differently.
        graphs = []
        for shapes in self.shapes.of_stage(spec, sizes):
            inputs = {name: {"dim": shape} for name, shape in shapes.items()}
            for smaller, batch in pairwise((0, *GPU_BATCH_SIZES)):
                lower_bound = {"batch_size": smaller + 1, "input": inputs}
                graphs.append({"batch_size": batch, "input": inputs, "graph_lower_bound": lower_bound})
        return {
            "platform": "tensorrt_plan",
            "instance_group": [{"kind": "KIND_GPU", "count": 1, "profile": ["0"]}],
            "optimization": {"cuda": {"graphs": True, "graph_spec": graphs}},
        }

    def platform(self) -> dict[str, str]:
        """A plan runs only on the TensorRT version and the kind of GPU that built it."""
        version = import_tensorrt().__version__
        gpu = _cuda("cudaGetDeviceProperties", 0)
        return {"tensorrt": version, "gpu": gpu.name.decode().rstrip("\0"), "capability": f"{gpu.major}.{gpu.minor}"}


def import_tensorrt() -> ModuleType:
    with needs_extra("tensorrt"):
        return import_module("tensorrt")


@cache
def logger(tensorrt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given, so it must outlive everything else."""
    return tensorrt.Logger(tensorrt.Logger.WARNING)


@cache
def _cuda_runtime() -> ModuleType:
    with needs_extra("tensorrt"):
        return import_module("cuda.bindings.runtime")


def _cuda(function: str, *arguments: object) -> Any:
    status, *results = getattr(_cuda_runtime(), function)(*arguments)
    if int(status):
        raise PostmoodError(f"{function} failed: {status.name}")
    return results[0] if results else None


def _free(buffers: dict[str, tuple[int, int]]) -> None:
    for address, _ in buffers.values():
        _cuda("cudaFree", address)


class TensorRtStage:
    def __init__(self, folder: Path, spec: StageSpec) -> None:
        tensorrt = import_tensorrt()
        self._runtime = tensorrt.Runtime(logger(tensorrt))
        self._engine = self._runtime.deserialize_cuda_engine((folder / PLAN_FILE).read_bytes())
        if self._engine is None:
            raise PostmoodError(f"TensorRT cannot load {folder / PLAN_FILE}; its log above gives the cause")
        self._context = self._engine.create_execution_context()
        self._spec, self._lock, self._stream = spec, threading.Lock(), _cuda("cudaStreamCreate")
        self._buffers: dict[str, tuple[int, int]] = {}
        weakref.finalize(self, _free, self._buffers).atexit = False

    def __call__(self, inputs: Arrays) -> Arrays:
        context, stream, kinds = self._context, self._stream, _cuda_runtime().cudaMemcpyKind
        inputs = {name: np.ascontiguousarray(array) for name, array in inputs.items()}
        with self._lock:
            for name, array in inputs.items():
                if not context.set_input_shape(name, array.shape):
                    raise PostmoodError(f"{self._spec.name}: {name} of shape {array.shape} is outside the profile")
            outputs = {t.name: np.empty(tuple(context.get_tensor_shape(t.name)), t.dtype) for t in self._spec.outputs}
            addresses = {name: self._bind(name, array) for name, array in (inputs | outputs).items()}
            for name, array in inputs.items():
                kind = kinds.cudaMemcpyHostToDevice
                _cuda("cudaMemcpyAsync", addresses[name], array.ctypes.data, array.nbytes, kind, stream)
            if not context.execute_async_v3(int(stream)):
                raise PostmoodError(f"{self._spec.name}: the TensorRT engine failed")
            for name, array in outputs.items():
                kind = kinds.cudaMemcpyDeviceToHost
                _cuda("cudaMemcpyAsync", array.ctypes.data, addresses[name], array.nbytes, kind, stream)
            _cuda("cudaStreamSynchronize", stream)
        return outputs

    def _bind(self, name: str, array: Array) -> int:
        """The tensor's GPU buffer, grown if `array` does not fit."""
        address, size = self._buffers.get(name, (0, 0))
        if size < array.nbytes:
            _cuda("cudaFree", address)
            address = _cuda("cudaMalloc", array.nbytes)
            self._buffers[name] = address, array.nbytes
        self._context.set_tensor_address(name, address)
        return address
