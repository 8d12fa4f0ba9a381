"""The whole network, and its way to and from a checkpoint."""

from pathlib import Path
from typing import Self

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from postmood.core.checkpoint import CODE_HEADS, CONCAT_HEADS, WEIGHTS_FILE, Checkpoint, Manifest
from postmood.core.errors import PostmoodError
from postmood.core.stages import CODE_HEAD, IMAGE_ENCODER, TEXT_ENCODER, StageSpec
from postmood.network.encoders import ImageEncoder, TextEncoder, tokenizer_json
from postmood.network.heads.base import Head, HeadStage
from postmood.network.heads.clmlf import ClmlfHead
from postmood.network.heads.code import CodeHead
from postmood.network.heads.concat import ConcatHead
from postmood.network.heads.judged import JudgedHead
from postmood.network.sources import verified_folder

Encoder = ImageEncoder | TextEncoder
ENCODERS: dict[StageSpec, type[Encoder]] = {IMAGE_ENCODER: ImageEncoder, TEXT_ENCODER: TextEncoder}


def new_head(manifest: Manifest, dropout: float = 0.0) -> Head:
    if manifest.head == "judged":
        return JudgedHead(manifest, dropout)
    if manifest.head in CODE_HEADS:
        return CodeHead(manifest, dropout)
    return ConcatHead(manifest, dropout) if manifest.head in CONCAT_HEADS else ClmlfHead(manifest, dropout)


class Network(nn.Module):
    def __init__(self, manifest: Manifest, dropout: float = 0.0) -> None:
        super().__init__()
        self.manifest = manifest
        self.folders = {spec: verified_folder(source) for spec, source in manifest.encoders.items()}
        self.encoders: dict[StageSpec, Encoder] = {}
        for spec, source in manifest.encoders.items():
            self.encoders[spec] = ENCODERS[spec](self.folders[spec], source, manifest.feature_width, dropout)
            self.add_module(spec.name, self.encoders[spec])
            _add_lora(self.encoders[spec].backbone, source.lora_rank)
        self.head = new_head(manifest, dropout)

    def tokenizer_json(self) -> str | None:
        return tokenizer_json(self.folders[TEXT_ENCODER]) if TEXT_ENCODER in self.folders else None

    def own_weights(self) -> dict[str, Tensor]:
        """Everything that the public encoders do not supply. The tensors are the network's own, not copies."""
        public = tuple(f"{spec.name}.backbone." for spec, one in self.manifest.encoders.items() if not one.fully_tuned)
        return {
            name.replace(".base_layer.", "."): weight  # the name that it has without LoRA
            for name, weight in self.state_dict().items()
            if weight.is_floating_point() and ("lora_" in name or not name.startswith(public))
        }

    def save(self, folder: Path) -> None:
        # FP16 would round away much of what full fine-tuning changes.
        weights = {
            name: (weight.float() if ".backbone." in name and "lora_" not in name else weight.half()).cpu().contiguous()
            for name, weight in self.own_weights().items()
        }
        (folder / WEIGHTS_FILE).write_bytes(save(weights))  # save_file would make it private to this user

    def start_from(self, checkpoint: Checkpoint) -> None:
        """Take the checkpoint's weights; of its layers that give labels, the rows of the labels that both have.

        Under a new head, a text model gives only its encoder, and its classifier if that can judge the text.
        """
        own, known, stored = self.own_weights(), checkpoint.manifest.labels, _read_weights(checkpoint)
        if checkpoint.manifest.head != self.manifest.head or checkpoint.manifest.stages != self.manifest.stages:
            renamed = {name.replace("head.classifier.", "head.text_judge."): weight for name, weight in stored.items()}
            stored = {name: weight for name, weight in renamed.items() if name in own and "text_" in name}
        for name, weight in stored.items():
            layer = name.removeprefix("head.").partition(".")[0]
            if layer in self.head.LABEL_LAYERS:
                for row, label in enumerate(self.manifest.labels):
                    if label in known:
                        own[name][row] = weight[known.index(label)]
            elif layer not in self.head.LABEL_SET_LAYERS or known == self.manifest.labels:
                own[name].copy_(weight)

    @classmethod
    def load(cls, checkpoint: Checkpoint) -> Self:
        """The fp32 network for inference, with its LoRA deltas merged in."""
        network = cls(checkpoint.manifest)
        own, stored = network.own_weights(), _read_weights(checkpoint)
        if own.keys() != stored.keys() or any(own[name].shape != stored[name].shape for name in own):
            raise PostmoodError(f"{checkpoint.folder} does not hold the weights that its manifest describes")
        for name, weight in stored.items():
            own[name].copy_(weight)
        _merge_lora(network)
        return network.eval().requires_grad_(False)

    def stages(self) -> dict[StageSpec, nn.Module]:
        """Each takes its spec's inputs, in order."""
        return {**self.encoders, CODE_HEAD: HeadStage(self.head).train(self.training)}


def _read_weights(checkpoint: Checkpoint) -> dict[str, Tensor]:
    try:
        return load_file(checkpoint.folder / WEIGHTS_FILE)
    except SafetensorError as error:
        raise PostmoodError(f"{checkpoint.folder / WEIGHTS_FILE} is damaged: {error}") from error


def _add_lora(backbone: nn.Module, rank: int) -> None:
    if rank:
        from peft import LoraConfig, inject_adapter_in_model

        # PyTorch's own attention reads its output layer's weights directly, and would pass the deltas by.
        linear = [name for name, module in backbone.named_modules() if type(module) is nn.Linear]
        if not linear:
            raise PostmoodError(f"{type(backbone).__name__} has no linear layers for LoRA; freeze it or tune it fully")
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=linear), backbone)


def _merge_lora(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if hasattr(module, "lora_A"):
            module.merge()
            network.set_submodule(name, module.get_base_layer())
