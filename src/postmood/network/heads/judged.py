"""CoDe beside a judge for each modality.

CoDe learns from a few thousand whole posts, and follows their accidents: a screenshot's colours, or a photograph
that has nothing to do with the words. A judge sees one modality and learns that modality's own label. The same
judge reads a post's text and the words in its image, so words mean the same wherever they stand.
"""

import torch
from torch import Tensor, nn

from postmood.core.checkpoint import Manifest
from postmood.network.heads.base import Fused, Opinions, Tokens, masked_mean
from postmood.network.heads.code import CodeHead

CODE_SHARE = 0.25
"""CoDe's part in the logits of a post with both modalities. A learnt share would trust it as far as it overfits."""
_FRAME_TOKENS = 2  # An empty text still has its start and its end.
_USUAL_OCR_LENGTH = 20
_FUSION_WIDTH = 32


class JudgedHead(CodeHead):
    LABEL_LAYERS = ("classifier", "text_judge", "picture_judge")
    LABEL_SET_LAYERS = ("gate", "fusion", "temperature")
    temperature: Tensor

    def __init__(self, manifest: Manifest, dropout: float = 0.0) -> None:
        super().__init__(manifest, dropout)
        width, labels = manifest.feature_width, len(manifest.labels)
        self._empty_ocr_length = _FRAME_TOKENS + manifest.ocr_token
        self.text_judge, self.picture_judge = nn.Linear(width, labels), nn.Linear(width, labels)
        self.gate = nn.Linear(1 + labels + width, 2)
        self.fusion = nn.Sequential(nn.Linear(2 * labels, _FUSION_WIDTH), nn.GELU(), nn.Linear(_FUSION_WIDTH, labels))
        # Untrained, the judges' verdicts are simply added up.
        for weight in (*self.gate.parameters(), *self.fusion[-1].parameters()):
            nn.init.zeros_(weight)
        self.register_buffer("temperature", torch.ones(1))

    def calibrate(self, temperature: float) -> None:
        self.temperature *= temperature

    def judge(self, image: Tensor, has_image: Tensor, text: Tokens, ocr: Tokens) -> tuple[Tensor, Fused]:
        code, fused = super().judge(image, has_image, text, ocr)
        ocr_length = ocr.mask.sum(1, keepdim=True)
        has_text, has_ocr = text.mask.sum(1, keepdim=True) > _FRAME_TOKENS, ocr_length > self._empty_ocr_length
        of_text = self.text_judge(masked_mean(*text))
        of_image = self._image_verdict(self.dropout(image.mean(1)), has_image, ocr, has_ocr, ocr_length)
        # The fusion may not bend the judges, or they would no longer tell what their own modality says.
        verdicts = [verdict.detach().log_softmax(1) for verdict in (of_text, of_image)]
        of_both = verdicts[0] + verdicts[1] + self.fusion(torch.cat(verdicts, 1))
        has_both = has_text & (has_image | has_ocr)
        judges = torch.where(has_both, of_both, torch.where(has_text, of_text, of_image))
        share = has_both.to(code.dtype) * CODE_SHARE
        opinions = Opinions(*(logits / self.temperature for logits in (judges, code, of_text, of_image)))
        logits = (1 - share) * opinions.judges + share * opinions.code
        return logits, fused._replace(opinions=opinions, weight=share / self.temperature)

    def _image_verdict(
        self, picture: Tensor, has_image: Tensor, ocr: Tokens, has_ocr: Tensor, ocr_length: Tensor
    ) -> Tensor:
        """A gate weighs the picture against its words: a screenshot is all words, and a shop sign hardly counts."""
        of_picture, of_words = self.picture_judge(picture), self.text_judge(masked_mean(*ocr))
        length = (ocr_length.to(of_words.dtype) / _USUAL_OCR_LENGTH).log()
        clues = [length, of_words.detach().softmax(1), picture * picture.shape[1] ** -0.5]
        weights = self.gate(torch.cat(clues, 1)).sigmoid()
        weighed = weights[:, :1] * of_picture + 2 * weights[:, 1:] * of_words
        return torch.where(has_image, torch.where(has_ocr, weighed, of_picture), of_words)
