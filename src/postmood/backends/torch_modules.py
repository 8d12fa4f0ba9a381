"""The `cuda` target's files: each stage's weights, and what rebuilds its module."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from postmood.backends.onnx import GRAPH_FILE
from postmood.core.checkpoint import MANIFEST_FILE, Manifest
from postmood.core.stages import CODE_HEAD, OCR_STAGES, StageSpec

if TYPE_CHECKING:
    from postmood.network.model import Network

_WEIGHTS_FILE = "model.safetensors"
_ARCHITECTURE_FILES = ("config.json", "preprocessor_config.json")


def save_stage_module(network: "Network", spec: StageSpec, folder: Path) -> None:
    """Merged FP16 weights, with what is needed to rebuild the module offline."""
    weights = network.stages()[spec].state_dict()
    half = {name: w.half().contiguous() if w.is_floating_point() else w for name, w in weights.items()}
    network.manifest.save(folder)
    save_file(half, folder / _WEIGHTS_FILE)
    shutil.copymode(folder / MANIFEST_FILE, folder / _WEIGHTS_FILE)  # It would be private to this user otherwise.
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
        from transformers.initialization import no_init_weights

        from postmood.network.heads.base import HeadStage
        from postmood.network.model import ENCODERS, new_head

        manifest = Manifest.load(folder)
        if spec is CODE_HEAD:
            module = HeadStage(new_head(manifest))
        else:
            with no_init_weights():  # Drawing a large vocabulary at random takes seconds.
                module = ENCODERS[spec](folder, manifest.encoders[spec], manifest.feature_width, pretrained=False)
        module.load_state_dict(load_file(folder / _WEIGHTS_FILE))
    return module.to(device, dtype).eval().requires_grad_(False)
