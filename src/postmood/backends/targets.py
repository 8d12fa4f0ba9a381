"""The targets, by name."""

from postmood.backends.base import Target
from postmood.backends.cpu import Cpu
from postmood.backends.cuda import Cuda
from postmood.backends.tensorrt import TensorRt
from postmood.core.errors import PostmoodError

CPU, CPU_FP32, CUDA, TENSORRT = Cpu(), Cpu("cpu-fp32", int8=False), Cuda(), TensorRt()
TARGETS: dict[str, Target] = {target.name: target for target in (CPU, CPU_FP32, CUDA, TENSORRT)}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise PostmoodError(f"there is no target '{name}'; choose from {', '.join(TARGETS)}")
    return TARGETS[name]
