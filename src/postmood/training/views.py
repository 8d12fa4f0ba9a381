"""A batch of samples through the network, each seen whole or with one modality dropped."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import Enum

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from postmood.checkpoint import Manifest
from postmood.network.head import HeadOutput
from postmood.network.model import CodeNetwork
from postmood.preprocess.tokens import TextTokenizer
from postmood.stages import Array, padded
from postmood.training.features import FrozenFeatures, Sample

_TOKEN_STEP = 16
_Backbone = Callable[[Sequence[Array]], list[Tensor]]


class View(Enum):
    POST = "post"
    TEXT = "text_alone"
    IMAGE = "image_alone"

    def label(self, sample: Sample) -> str:
        """A post's label often comes from its other modality, so a modality's own label is preferred."""
        example = sample.example
        return {View.TEXT: example.text_label, View.IMAGE: example.image_label}.get(self) or example.label


def has_both_modalities(sample: Sample) -> bool:
    return sample.has_text and sample.pixels is not None


class ViewRunner:
    def __init__(self, network: CodeNetwork, manifest: Manifest, tokenize: TextTokenizer, device: torch.device) -> None:
        self._network, self._device = network, device
        self._no_text, self._no_ocr = tokenize("").ids, tokenize("", is_ocr=True).ids
        self._no_image = torch.zeros(manifest.image_patches, manifest.feature_width, device=device)
        self._image_backbone: _Backbone = self._run_image_backbone
        self._text_backbone: _Backbone = self._run_text_backbone
        if not manifest.image_encoder.lora_rank:
            self._image_backbone = FrozenFeatures(manifest.image_encoder, self._run_image_backbone)
        if not manifest.text_encoder.lora_rank:
            self._text_backbone = FrozenFeatures(manifest.text_encoder, self._run_text_backbone)

    def __call__(self, rows: Sequence[tuple[Sample, View]]) -> HeadOutput:
        """Each distinct image and text is encoded once, however many views show it."""
        files = [None if view is View.TEXT else sample.pixels for sample, view in rows]
        texts = [self._no_text if view is View.IMAGE else sample.text_ids for sample, view in rows]
        # OCR text comes from the image, so it is dropped with it.
        ocr_texts = [self._no_ocr if view is View.TEXT else sample.ocr_ids for sample, view in rows]
        images = {file: np.load(file) for file in dict.fromkeys(files) if file is not None}
        sequences = {ids.tobytes(): ids for ids in texts + ocr_texts}
        image_features = self._encode(self._image_backbone, self._network.image_encoder.projection, images)
        text_features = self._encode(self._text_backbone, self._network.text_encoder.projection, sequences)

        def features_and_lengths(batch: list[Array]) -> tuple[Tensor, Tensor]:
            features = pad_sequence([text_features[ids.tobytes()] for ids in batch], batch_first=True)
            return features, self._column([len(ids) for ids in batch])

        return self._network.head(
            torch.stack([image_features.get(file, self._no_image) for file in files]),
            self._column([file is not None for file in files]),
            *features_and_lengths(texts),
            *features_and_lengths(ocr_texts),
        )

    def _column(self, values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.int32, device=self._device).unsqueeze(1)

    def _encode(self, backbone: _Backbone, projection: torch.nn.Module, inputs: dict) -> dict[object, Tensor]:
        if not inputs:
            return {}
        features = backbone(list(inputs.values()))
        projected = projection(torch.cat(features).to(self._device)).float()
        return dict(zip(inputs, projected.split([len(item) for item in features]), strict=True))

    def _run_image_backbone(self, images: Sequence[Array]) -> list[Tensor]:
        pixels = torch.from_numpy(np.stack(images)).to(self._device)
        return list(self._network.image_encoder.backbone_features(pixels))

    def _run_text_backbone(self, sequences: Sequence[Array]) -> list[Tensor]:
        groups = defaultdict(list)
        for index, ids in enumerate(sequences):
            # A CPU pays for padding, so it runs like lengths together; a GPU pays for calls instead.
            groups[len(ids) // _TOKEN_STEP if self._device.type == "cpu" else 0].append(index)
        features: dict[int, Tensor] = {}
        for group in groups.values():
            lengths = [len(sequences[index]) for index in group]
            token_ids = torch.from_numpy(np.stack([padded(sequences[index], (max(lengths),)) for index in group]))
            hidden = self._network.text_encoder.backbone_features(token_ids.to(self._device), self._column(lengths))
            features |= {index: row[:length] for index, row, length in zip(group, hidden, lengths, strict=True)}
        return [features[index] for index in range(len(sequences))]
