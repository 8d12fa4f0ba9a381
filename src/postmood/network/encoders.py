"""The image and text encoders: a public backbone, then a projection to CoDe's width."""

import json
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub.utils import enable_progress_bars
from torch import Tensor, nn

from postmood.core.checkpoint import EncoderSource
from postmood.core.errors import PostmoodError
from postmood.network.heads.base import real_positions
from postmood.preprocess.tokens import OCR_TOKEN_ID

# Loading an encoder out of a pre-training checkpoint lists every unused head otherwise.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
enable_progress_bars()  # the line above also hides those of the hub's downloads


def tokenizer_json(folder: Path) -> str:
    return str(transformers.AutoTokenizer.from_pretrained(folder).backend_tokenizer.to_str())


def _transformers_backbone(folder: Path, source: EncoderSource, pretrained: bool) -> nn.Module:
    config = transformers.AutoConfig.from_pretrained(folder)
    config = getattr(config, "vision_config", config)  # of a two-tower model such as SigLIP
    if source.layers is not None:
        if source.layers > config.num_hidden_layers:
            raise PostmoodError(f"{source.name} has only {config.num_hidden_layers} layers")
        config.num_hidden_layers = source.layers
    if pretrained:
        model = transformers.AutoModel.from_pretrained(folder, config=config, dtype=torch.float32)
    else:
        model = transformers.AutoModel.from_config(config, dtype=torch.float32)
    if isinstance(getattr(model, "pooler", None), nn.Module):
        model.pooler = None
    return model


def _projection(backbone_width: int, width: int, dropout: float) -> nn.Module:
    return nn.Sequential(nn.Dropout(dropout), nn.Linear(backbone_width, width), nn.LayerNorm(width))


class ImageEncoder(nn.Module):
    """uint8 pixels [batch, side, side, 3] to features [batch, patches, width]."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, folder: Path, source: EncoderSource, width: int, dropout: float = 0.0, *, pretrained: bool = True
    ) -> None:
        super().__init__()
        config = json.loads((folder / "config.json").read_bytes())
        self._from_timm, self._pooled = "architecture" in config, source.pooled
        self.backbone: nn.Module
        if self._from_timm:
            self.backbone = timm.create_model(f"local-dir:{folder}", pretrained=pretrained, num_classes=0)
            settings = timm.data.resolve_model_data_config(self.backbone)
            mean, deviation, side = settings["mean"], settings["std"], settings["input_size"][-1]
        else:
            self.backbone = _transformers_backbone(folder, source, pretrained)
            settings = json.loads((folder / "preprocessor_config.json").read_bytes())
            mean, deviation = settings["image_mean"], settings["image_std"]
            size = settings.get("crop_size") or settings["size"]
            side = size if isinstance(size, int) else min(size.values())
        self.side: int = side
        self.register_buffer("mean", 255 * torch.tensor(mean), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(deviation), persistent=False)
        self.backbone.eval().requires_grad_(False)
        _, self.patches, backbone_width = self.backbone_features(torch.zeros(1, side, side, 3)).shape
        self.projection = _projection(backbone_width, width, dropout)

    def backbone_features(self, pixels: Tensor) -> Tensor:
        # Planes first: arithmetic along an axis of three is not vectorised. TensorRT cannot transpose bytes.
        planes = pixels.to(self.mean.dtype).permute(0, 3, 1, 2)
        normalised = (planes - self.mean[:, None, None]) / self.deviation[:, None, None]
        if self._from_timm:
            features = self.backbone.forward_features(normalised)  # type: ignore[operator]
            summary = self.backbone.forward_head(features) if self._pooled else None  # type: ignore[operator]
        else:
            output = self.backbone(pixel_values=normalised)
            features = output.last_hidden_state
            # SigLIP pools by attention; the others' summary is their class token.
            summary = features[:, 0] if output.get("pooler_output") is None else output.pooler_output
        if self._pooled and summary is not None:
            return summary.flatten(1).unsqueeze(1)
        if features.ndim == 3:
            return features
        channels_last = getattr(self.backbone, "output_fmt", None) == "NHWC"
        return (features if channels_last else features.permute(0, 2, 3, 1)).flatten(1, 2)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.projection(self.backbone_features(pixels))


class TextEncoder(nn.Module):
    """Token ids [batch, tokens] to features [batch, tokens, width], for posts and OCR text alike."""

    def __init__(
        self, folder: Path, source: EncoderSource, width: int, dropout: float = 0.0, *, pretrained: bool = True
    ) -> None:
        super().__init__()
        self.backbone = _transformers_backbone(folder, source, pretrained).eval().requires_grad_(False)
        table = self._word_embeddings.weight
        # The mean word, rounded as a checkpoint stores it, so that cached features stay exact.
        total = torch.stack([rows.double().sum(0) for rows in table.split(4096)]).sum(0)  # in parts, to save memory
        self.ocr_embedding = nn.Parameter((total / len(table)).half().float(), requires_grad=False)
        backbone_width = self.backbone.config.hidden_size  # type: ignore[union-attr]
        self.projection = _projection(backbone_width, width, dropout)  # type: ignore[arg-type]

    @property
    def _word_embeddings(self) -> nn.Embedding:
        return self.backbone.get_input_embeddings()  # type: ignore[operator]

    def backbone_features(self, token_ids: Tensor, text_length: Tensor) -> Tensor:
        words = self._word_embeddings(token_ids.clamp(min=0))
        embeddings = torch.where((token_ids == OCR_TOKEN_ID).unsqueeze(2), self.ocr_embedding, words)
        # Additive and ready-made: transformers would inspect a plain mask, which stalls a GPU, and use
        # a constant that overflows FP16.
        is_padding = ~real_positions(text_length, token_ids.shape[1])
        mask = (is_padding.to(embeddings.dtype) * -1e4)[:, None, None, :]
        return self.backbone(inputs_embeds=embeddings, attention_mask=mask).last_hidden_state

    def forward(self, token_ids: Tensor, text_length: Tensor) -> Tensor:
        return self.projection(self.backbone_features(token_ids, text_length))
