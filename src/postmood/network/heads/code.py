"""CoDe: completion, decomposition and fusion (the paper's Eqs. 1-6 and 10-12). With neither module it is Att."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from postmood.core.checkpoint import Manifest
from postmood.network.heads.base import MASKED, Fused, Head, Tokens, masked_mean


class ResidualAttention(nn.Module):
    """Eqs. 1-2 with one head, plus the query: the paper always uses A(q, k, k) + q."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.scale = width**-0.5

    def forward(self, queries: Tensor, keys: Tensor, key_mask: Tensor | None = None) -> Tensor:
        scores = (self.query(queries) * self.scale) @ self.key(keys).transpose(1, 2)
        if key_mask is not None:
            scores = scores.masked_fill(~key_mask.unsqueeze(1), MASKED)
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


class CodeHead(Head):
    def __init__(self, manifest: Manifest, dropout: float = 0.0) -> None:
        super().__init__(manifest, dropout)
        width, patches, length = manifest.feature_width, manifest.image_patches, manifest.text_length
        self.completes, self.decomposes = manifest.head in ("judged", "code", "completion"), manifest.decomposes
        if self.completes:
            self.ocr_to_image, self.image_to_ocr, self.text_with_ocr = (ResidualAttention(width) for _ in range(3))
            # P_ca, in its OCR and image columns. It starts by keeping each patch and adding a little of the OCR text.
            self.ocr_mixing = nn.Parameter(torch.full((patches, length), 1 / length))
            self.patch_mixing = nn.Parameter(torch.eye(patches))
        if self.decomposes:
            self.image_projection, self.text_projection = ExclusiveProjection(width), ExclusiveProjection(width)
        self.image_to_text, self.text_to_image = ResidualAttention(width), ResidualAttention(width)

    def fuse(self, image: Tensor, text: Tokens, ocr: Tokens) -> Fused:
        words, mask = self.words(text, ocr)
        if self.completes:
            # Eq. 3. Padding is zeroed, so the columns of P_ca past the padded length can be left out.
            guided_by_ocr = self.ocr_to_image(ocr.features, image) * ocr.mask.unsqueeze(2).to(image.dtype)
            guided_by_image = self.image_to_ocr(image, *ocr)
            image = self.ocr_mixing[:, : ocr.mask.shape[1]] @ guided_by_ocr + self.patch_mixing @ guided_by_image
            words = self.text_with_ocr(words, words, mask)  # Eq. 4
        # Eq. 11
        attended_image = Tokens.unpadded(self.image_to_text(image, words, mask))
        consistent = masked_mean(*attended_image.followed_by(Tokens(self.text_to_image(words, image), mask)))
        if not self.decomposes:
            return Fused(consistent)
        # Eqs. 5, 6, 10 and 12
        shared_image, private_image = self.image_projection(image.mean(1))
        shared_text, private_text = self.text_projection(masked_mean(words, mask))
        return Fused(torch.cat([consistent, private_text - private_image], 1), (shared_image, shared_text))
