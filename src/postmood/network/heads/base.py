"""The inputs, the classifier and the pooling that all heads share."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from postmood.core.checkpoint import Manifest

MASKED = -1e4  # finite in FP16


def real_positions(lengths: Tensor, padded_length: int) -> Tensor:
    """[batch, 1] lengths to a [batch, padded_length] mask."""
    return torch.arange(padded_length, device=lengths.device) < lengths


def masked_mean(sequence: Tensor, mask: Tensor) -> Tensor:
    # Weights first: a plain sum could overflow in FP16.
    weights = mask.to(sequence.dtype)
    return (sequence * (weights / weights.sum(1, keepdim=True)).unsqueeze(2)).sum(1)


class Tokens(NamedTuple):
    features: Tensor
    mask: Tensor

    @classmethod
    def unpadded(cls, features: Tensor) -> "Tokens":
        return cls(features, torch.ones(features.shape[:2], dtype=torch.bool, device=features.device))

    def followed_by(self, other: "Tokens") -> "Tokens":
        return Tokens(torch.cat([self.features, other.features], 1), torch.cat([self.mask, other.mask], 1))


class Opinions(NamedTuple):
    """The logits of each part of a head that has judges. Each part is trained on its own."""

    judges: Tensor
    code: Tensor
    text: Tensor
    image: Tensor


class Fused(NamedTuple):
    representation: Tensor
    shared: tuple[Tensor, Tensor] | None = None
    """The image's and the text's modality-shared parts, where the head separates them."""
    opinions: Opinions | None = None
    weight: Tensor | float = 1.0
    """How much the classifier's reading of the representation counts in the logits."""


class Head(nn.Module, ABC):
    LABEL_LAYERS: tuple[str, ...] = ("classifier",)
    """These have a row for each label."""
    LABEL_SET_LAYERS: tuple[str, ...] = ()
    """These hold only for the very labels that they were trained on."""

    def __init__(self, manifest: Manifest, dropout: float) -> None:
        super().__init__()
        self.reads_text, self.reads_ocr = manifest.reads_text, manifest.reads_ocr
        self.consistent_width = manifest.feature_width if manifest.decomposes else manifest.representation_width
        self.absent_image = nn.Parameter(torch.zeros(manifest.feature_width))
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(manifest.representation_width, len(manifest.labels))

    @abstractmethod
    def fuse(self, image: Tensor, text: Tokens, ocr: Tokens) -> Fused: ...

    def words(self, text: Tokens, ocr: Tokens) -> Tokens:
        """Those of the two texts that this model reads."""
        if self.reads_text and self.reads_ocr:
            return text.followed_by(ocr)
        return text if self.reads_text else ocr

    def forward(
        self,
        image_features: Tensor,
        has_image: Tensor,
        text_features: Tensor,
        text_length: Tensor,
        ocr_features: Tensor,
        ocr_length: Tensor,
    ) -> tuple[Tensor, Fused]:
        """The logits, and what they were read from."""
        return self.judge(
            torch.where(has_image.unsqueeze(2) > 0, image_features, self.absent_image),
            has_image > 0,
            Tokens(text_features, real_positions(text_length, text_features.shape[1])),
            Tokens(ocr_features, real_positions(ocr_length, ocr_features.shape[1])),
        )

    def judge(self, image: Tensor, has_image: Tensor, text: Tokens, ocr: Tokens) -> tuple[Tensor, Fused]:
        fused = self.fuse(image, text, ocr)
        return self.classifier(self.dropout(fused.representation)), fused

    def calibrate(self, temperature: float) -> None:
        """Divide the logits by `temperature` from now on."""
        for weight in self.classifier.parameters():
            weight.data /= temperature


class HeadStage(nn.Module):
    """The `code_head` stage. Its evidence is what the consistent and the discrepant part each add to the logits."""

    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head

    def forward(
        self, image: Tensor, has_image: Tensor, text: Tensor, text_length: Tensor, ocr: Tensor, ocr_length: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        logits, fused = self.head(image, has_image, text, text_length, ocr, ocr_length)
        classifier, width = self.head.classifier, self.head.consistent_width
        is_consistent = torch.arange(classifier.in_features, device=logits.device) < width
        parts = torch.stack([fused.representation * is_consistent, fused.representation * ~is_consistent])
        evidence = (fused.weight * parts @ classifier.weight.T).transpose(0, 1)
        return logits.float().softmax(1), fused.representation, evidence
