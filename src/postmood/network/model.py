"""The whole network, and its way to and from a checkpoint."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from postmood.checkpoint import WEIGHTS_FILE, Checkpoint, Manifest
from postmood.errors import PostmoodError
from postmood.network.encoders import ImageEncoder, TextEncoder
from postmood.network.head import CodeHead, HeadProbabilities
from postmood.network.sources import verified_folder
from postmood.stages import CODE_HEAD, IMAGE_ENCODER, TEXT_ENCODER, StageSpec


@dataclass(frozen=True)
class EncoderFolders:
    image: Path
    text: Path

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls(verified_folder(manifest.image_encoder), verified_folder(manifest.text_encoder))


def new_head(manifest: Manifest, dropout: float = 0.0) -> CodeHead:
    return CodeHead(manifest.feature_width, manifest.image_patches, manifest.text_length, len(manifest.labels), dropout)


class CodeNetwork(nn.Module):
    def __init__(self, manifest: Manifest, dropout: float = 0.0) -> None:
        super().__init__()
        self.folders = EncoderFolders.of(manifest)
        self.image_encoder = ImageEncoder(self.folders.image, manifest.feature_width, dropout)
        self.text_encoder = TextEncoder(self.folders.text, manifest.feature_width, dropout)
        self.head = new_head(manifest, dropout)
        _add_lora(self.image_encoder.backbone, manifest.image_encoder.lora_rank)
        _add_lora(self.text_encoder.backbone, manifest.text_encoder.lora_rank)

    def own_weights(self) -> dict[str, Tensor]:
        """Everything that the public encoders do not supply."""
        return {
            name: weight.detach()
            for name, weight in self.named_parameters()
            if weight.requires_grad or weight is self.text_encoder.ocr_embedding
        }

    def save(self, folder: Path) -> None:
        weights = {name: weight.cpu().half().contiguous() for name, weight in self.own_weights().items()}
        (folder / WEIGHTS_FILE).write_bytes(save(weights))  # save_file would make it private to this user

    @classmethod
    def load(cls, checkpoint: Checkpoint) -> Self:
        """The fp32 network for inference, with its LoRA deltas merged in."""
        network = cls(checkpoint.manifest)
        path = checkpoint.folder / WEIGHTS_FILE
        try:
            weights = load_file(path)
        except SafetensorError as error:
            raise PostmoodError(f"{path} is damaged: {error}") from error
        if _shapes(weights) != _shapes(network.own_weights()):
            raise PostmoodError(f"{path} does not hold the weights that its manifest describes")
        network.load_state_dict(weights, strict=False)
        _merge_lora(network)
        return network.eval().requires_grad_(False)

    def stages(self) -> dict[StageSpec, nn.Module]:
        """Each takes its spec's inputs, in order."""
        head = HeadProbabilities(self.head).train(self.training)
        return {IMAGE_ENCODER: self.image_encoder, TEXT_ENCODER: self.text_encoder, CODE_HEAD: head}


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: weight.shape for name, weight in weights.items()}


def _add_lora(backbone: nn.Module, rank: int) -> None:
    if rank:
        from peft import LoraConfig, inject_adapter_in_model

        linear = [name for name, module in backbone.named_modules() if isinstance(module, nn.Linear)]
        if not linear:
            raise PostmoodError(f"{type(backbone).__name__} has no linear layers for LoRA; set its lora_rank to 0")
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=linear), backbone)


def _merge_lora(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if hasattr(module, "lora_A"):
            module.merge()
            network.set_submodule(name, module.get_base_layer())
