"""The `cuda` target's files, and a stage over a plain PyTorch module."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from postmood.backends.onnx import GRAPH_FILE
from postmood.core.checkpoint import Manifest
from postmood.core.stages import CODE_HEAD, OCR_STAGES, Arrays, StageSpec

if TYPE_CHECKING:
    from postmood.network.model import Network

_WEIGHTS_FILE = "model.safetensors"
_ARCHITECTURE_FILES = ("config.json", "preprocessor_config.json")
_CPU = torch.device("cpu")


def save_stage_module(network: "Network", spec: StageSpec, manifest: Manifest, folder: Path) -> None:
    """Merged FP16 weights, with what is needed to rebuild the module offline."""
    weights = network.stages()[spec].state_dict()
    half = {name: w.half().contiguous() if w.is_floating_point() else w for name, w in weights.items()}
    (folder / _WEIGHTS_FILE).write_bytes(save(half))
    manifest.save(folder)
    encoder = network.folders.get(spec)
    for name in _ARCHITECTURE_FILES:
        if encoder and (encoder / name).exists():
            shutil.copyfile(encoder / name, folder / name)


def load_stage_module(
    folder: Path, spec: StageSpec, device: torch.device, dtype: torch.dtype | None = None
) -> nn.Module:
    """In FP16 on a GPU, and otherwise in fp32, which a CPU runs far faster."""
    dtype = dtype or (torch.float16 if device.type == "cuda" else torch.float32)
    module: nn.Module
    # Each import takes seconds, and under Triton each stage has a process of its own.
    if spec in OCR_STAGES:
        from postmood.backends.onnx_to_torch import converted

        module = converted(folder / GRAPH_FILE, dtype)
    else:
        from postmood.network.heads.base import HeadStage
        from postmood.network.model import ENCODERS, new_head

        manifest = Manifest.load(folder)
        if spec is CODE_HEAD:
            module = HeadStage(new_head(manifest))
        else:
            module = ENCODERS[spec](folder, manifest.encoders[spec], manifest.feature_width, pretrained=False)
        module.load_state_dict(load_file(folder / _WEIGHTS_FILE))
    return module.to(device, dtype).eval().requires_grad_(False)


class StageModule(nn.Module):
    """`module` with exactly its spec's types at both ends, whatever precision it computes in."""

    def __init__(self, module: nn.Module, spec: StageSpec) -> None:
        super().__init__()
        self.module = module
        self._dtype = next(module.parameters()).dtype
        self._output_types = [getattr(torch, tensor.dtype) for tensor in spec.outputs]

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        result = self.module(*(item.to(self._dtype) if item.is_floating_point() else item for item in inputs))
        outputs = [result] if isinstance(result, Tensor) else result
        return [output.to(dtype) for output, dtype in zip(outputs, self._output_types, strict=True)]


class TorchStage:
    def __init__(self, module: nn.Module, spec: StageSpec, device: torch.device = _CPU) -> None:
        self._module, self._spec, self._device = StageModule(module, spec), spec, device

    @torch.no_grad()
    def __call__(self, inputs: Arrays) -> Arrays:
        outputs = self._module([torch.from_numpy(inputs[t.name]).to(self._device) for t in self._spec.inputs])
        return {t.name: output.cpu().numpy() for t, output in zip(self._spec.outputs, outputs, strict=True)}
