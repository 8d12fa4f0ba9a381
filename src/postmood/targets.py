"""What the neural stages can run on."""

from dataclasses import dataclass
from pathlib import Path

from postmood.errors import PostmoodError, needs_extra
from postmood.stages import CPU_SHAPES, GPU_SHAPES, Shapes, Stage, StageSpec


@dataclass(frozen=True)
class Target:
    name: str
    shapes: Shapes

    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        """`folder` holds the stage's built files."""
        with needs_extra("local"):
            from postmood.runtime.onnx import GRAPH_FILE, OnnxStage

        return OnnxStage(folder / GRAPH_FILE, threads)


CPU = Target("cpu", CPU_SHAPES)
CPU_FP32 = Target("cpu-fp32", CPU_SHAPES)
CUDA = Target("cuda", GPU_SHAPES)
TARGETS = {target.name: target for target in (CPU, CPU_FP32)}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise PostmoodError(f"there is no target '{name}'; choose from {', '.join(TARGETS)}")
    return TARGETS[name]
