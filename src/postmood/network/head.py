"""CoDe after its encoders: completion, decomposition and fusion (the paper's Eqs. 1-6 and 10-12)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def real_positions(lengths: Tensor, padded_length: int) -> Tensor:
    """[batch, 1] lengths to a [batch, padded_length] mask."""
    return torch.arange(padded_length, device=lengths.device) < lengths


def _masked_mean(sequence: Tensor, mask: Tensor) -> Tensor:
    # Weights first: a plain sum could overflow in FP16.
    weights = mask.to(sequence.dtype)
    return (sequence * (weights / weights.sum(1, keepdim=True)).unsqueeze(2)).sum(1)


class ResidualAttention(nn.Module):
    """Eqs. 1-2 with one head, plus the query: the paper always uses A(q, k, k) + q."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.scale = width**-0.5

    def forward(self, queries: Tensor, keys: Tensor, key_mask: Tensor | None = None) -> Tensor:
        scores = (self.query(queries) * self.scale) @ self.key(keys).transpose(1, 2)
        if key_mask is not None:
            scores = scores.masked_fill(~key_mask.unsqueeze(1), -1e4)  # finite in FP16
        return scores.softmax(-1) @ self.value(keys) + queries


class ExclusiveProjection(nn.Module):
    """Eqs. 5-6 for one modality. Pooling commutes with the projectors, so it is done first."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.shared, self.private = (nn.Parameter(torch.randn(width, width) * width**-0.5) for _ in range(2))

    def projectors(self) -> tuple[Tensor, Tensor]:
        return F.normalize(self.shared, dim=1), F.normalize(self.private, dim=1)

    def forward(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        shared, private = self.projectors()
        return pooled @ shared, pooled @ private


class HeadOutput(NamedTuple):
    logits: Tensor
    shared_image: Tensor
    shared_text: Tensor


class CodeHead(nn.Module):
    def __init__(self, width: int, patches: int, text_length: int, label_count: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.absent_image = nn.Parameter(torch.zeros(width))
        self.ocr_to_image, self.image_to_ocr, self.text_with_ocr = (ResidualAttention(width) for _ in range(3))
        # P_ca, in its OCR and image columns. It starts by keeping each patch and adding a little of the OCR text.
        self.ocr_mixing = nn.Parameter(torch.full((patches, text_length), 1 / text_length))
        self.patch_mixing = nn.Parameter(torch.eye(patches))
        self.image_projection, self.text_projection = ExclusiveProjection(width), ExclusiveProjection(width)
        self.image_to_text, self.text_to_image = ResidualAttention(width), ResidualAttention(width)
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(2 * width, label_count)

    def forward(
        self,
        image_features: Tensor,
        has_image: Tensor,
        text_features: Tensor,
        text_length: Tensor,
        ocr_features: Tensor,
        ocr_length: Tensor,
    ) -> HeadOutput:
        image = torch.where(has_image.unsqueeze(2) > 0, image_features, self.absent_image)
        ocr_mask = real_positions(ocr_length, ocr_features.shape[1])
        words_mask = torch.cat([real_positions(text_length, text_features.shape[1]), ocr_mask], 1)

        # Eq. 3. Padding is zeroed, so the columns of P_ca past the padded length can be left out.
        guided_by_ocr = self.ocr_to_image(ocr_features, image) * ocr_mask.unsqueeze(2).to(image.dtype)
        guided_by_image = self.image_to_ocr(image, ocr_features, ocr_mask)
        image = self.ocr_mixing[:, : ocr_features.shape[1]] @ guided_by_ocr + self.patch_mixing @ guided_by_image
        # Eq. 4
        words = torch.cat([text_features, ocr_features], 1)
        words = self.text_with_ocr(words, words, words_mask)
        # Eqs. 5, 6 and 10
        shared_image, private_image = self.image_projection(image.mean(1))
        shared_text, private_text = self.text_projection(_masked_mean(words, words_mask))
        discrepant = private_text - private_image
        # Eqs. 11 and 12
        fused = torch.cat([self.image_to_text(image, words, words_mask), self.text_to_image(words, image)], 1)
        consistent = _masked_mean(fused, torch.cat([words_mask.new_ones(image.shape[:2]), words_mask], 1))
        logits = self.classifier(self.dropout(torch.cat([consistent, discrepant], 1)))
        return HeadOutput(logits, shared_image, shared_text)


class HeadProbabilities(nn.Module):
    """The `code_head` stage."""

    def __init__(self, head: CodeHead) -> None:
        super().__init__()
        self.head = head

    def forward(
        self, image: Tensor, has_image: Tensor, text: Tensor, text_length: Tensor, ocr: Tensor, ocr_length: Tensor
    ) -> Tensor:
        return self.head(image, has_image, text, text_length, ocr, ocr_length).logits.float().softmax(1)
