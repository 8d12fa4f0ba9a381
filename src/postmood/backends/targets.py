"""What the neural stages can run on. Each runtime is imported only when it is used."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from postmood.core.errors import PostmoodError, needs_extra
from postmood.core.stages import CPU_SHAPES, GPU_SHAPES, Shapes, Stage, StageSpec


@dataclass(frozen=True)
class Target:
    name: str
    shapes: Shapes = CPU_SHAPES

    @property
    def is_gpu(self) -> bool:
        return self.shapes is GPU_SHAPES

    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        """`folder` holds the stage's built files."""
        with needs_extra("local"):
            from postmood.backends.onnx import GRAPH_FILE, OnnxStage

        return OnnxStage(folder / GRAPH_FILE, threads)

    def stages_in(self, bundle: Path, threads: int = 1) -> Callable[[StageSpec], Stage]:
        return lambda spec: self.load_stage(bundle / spec.name, spec, threads)

    def check_available(self) -> None:
        """Raise if this machine cannot run the target."""

    def platform(self) -> dict[str, str]:
        """Whatever of this machine a built stage is tied to."""
        return {}


class _Cuda(Target):
    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        from postmood.backends.cuda import CudaStage

        return CudaStage(folder, spec)

    def check_available(self) -> None:
        with needs_extra("local"):
            import torch

        if not torch.cuda.is_available():
            raise PostmoodError("the cuda target needs a GPU, and PyTorch sees none")


class _TensorRt(Target):
    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        from postmood.backends.tensorrt import TensorRtStage

        return TensorRtStage(folder, spec)

    def platform(self) -> dict[str, str]:
        from postmood.backends.tensorrt import platform

        return platform()


CPU = Target("cpu")
CPU_FP32 = Target("cpu-fp32")
CUDA = _Cuda("cuda", GPU_SHAPES)
TENSORRT = _TensorRt("tensorrt", GPU_SHAPES)
TARGETS = {target.name: target for target in (CPU, CPU_FP32, CUDA, TENSORRT)}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise PostmoodError(f"there is no target '{name}'; choose from {', '.join(TARGETS)}")
    return TARGETS[name]
