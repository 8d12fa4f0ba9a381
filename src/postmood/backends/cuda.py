"""The `cuda` target: FP16 PyTorch modules, compiled and replayed as CUDA graphs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from postmood.backends.base import Target
from postmood.core.errors import PostmoodError, needs_extra
from postmood.core.stages import CPU_SHAPES, GPU_SHAPES, Shapes, Stage, StageSpec

if TYPE_CHECKING:
    from postmood.export.graphs.build import Exportable


@dataclass(frozen=True)
class Cuda(Target):
    name: str = "cuda"
    shapes: Shapes = GPU_SHAPES

    is_gpu = True
    triton_backend = "python"

    def build_stage(self, source: "Exportable", folder: Path) -> None:
        import torch

        from postmood.backends.onnx import GRAPH_FILE
        from postmood.backends.torch_modules import load_stage_module, save_stage_module
        from postmood.export.graphs.parity import record_parity
        from postmood.export.graphs.torch_stage import TorchStage

        if source.network:
            save_stage_module(source.network, source.spec, folder)
        else:
            source.write_graph(folder / GRAPH_FILE)
        # The module is checked uncompiled, so that a machine without a GPU can export for one.
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        built = TorchStage(load_stage_module(folder, source.spec, device), source.spec, device)
        # A GPU's full batch would take a CPU most of a minute, and show no more than a small one.
        shapes = self.shapes if device.type == "cuda" else replace(self.shapes, max_batch=CPU_SHAPES.max_batch)
        record_parity(built, source, shapes, "fp16", folder)

    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        from postmood.backends.cuda_graphs import CudaStage

        return CudaStage(folder, spec)

    def triton_config(self, spec: StageSpec, sizes: Mapping[str, int], cores: int) -> dict[str, Any]:
        return {
            "backend": self.triton_backend,
            "instance_group": [{"kind": "KIND_GPU", "count": 1}],
            "parameters": {"stage": spec.name},
        }

    def check_available(self) -> None:
        with needs_extra("local"):
            import torch

        if not torch.cuda.is_available():
            raise PostmoodError("the cuda target needs a GPU, and PyTorch sees none")
