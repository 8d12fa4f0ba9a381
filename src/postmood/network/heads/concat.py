"""The baselines that summarise each modality alone, then join the summaries: Concat, and the unimodal models."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from postmood.core.checkpoint import Manifest
from postmood.network.heads.base import MASKED, Fused, Head, Tokens, masked_mean, real_positions


def _reordered(sequence: Tensor, positions: Tensor) -> Tensor:
    return sequence.gather(1, positions.clamp(0, sequence.shape[1] - 1).unsqueeze(2).expand_as(sequence))


def _lengthened(sequence: Tensor, length: int) -> Tensor:
    zero = sequence.new_zeros(sequence.shape[0], 1, *sequence.shape[2:])
    positions = torch.arange(length, device=sequence.device).clamp(max=sequence.shape[1])
    return torch.cat([sequence, zero], 1).index_select(1, positions)


class _Mean(nn.Module):
    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        return masked_mean(words, mask)


class _Convolutions(nn.Module):
    """Kim (2014): filters over 3, 4 and 5 words, each at its strongest place."""

    def __init__(self, width: int) -> None:
        super().__init__()
        counts = {3: width - 2 * (width // 3), 4: width // 3, 5: width // 3}
        self.filters = nn.ModuleList(nn.Conv1d(width, count, span) for span, count in counts.items())

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        channels = (words * mask.unsqueeze(2).to(words.dtype)).transpose(1, 2)
        responses = torch.cat(
            [filters(F.pad(channels, (0, span - 1))) for span, filters in enumerate(self.filters, 3)], 1
        )
        return responses.relu().masked_fill(~mask.unsqueeze(1), 0).amax(2)


class _BiLstm(nn.Module):
    """Zhou et al. (2016): both directions' states are added, then pooled by attention."""

    def __init__(self, width: int, most_words: int) -> None:
        super().__init__()
        self._most_words = most_words
        self.onwards, self.backwards = (nn.LSTM(width, width, batch_first=True) for _ in range(2))
        self.relevance = nn.Linear(width, 1, bias=False)

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        if torch.compiler.is_exporting():  # PyTorch exports an LSTM for one length only
            words, mask = (_lengthened(tensor, self._most_words) for tensor in (words, mask))
        # Each row is mirrored within its own length: a bidirectional layer would start in the padding.
        mirror = mask.sum(1, keepdim=True) - 1 - torch.arange(mask.shape[1], device=mask.device)
        states = self.onwards(words)[0] + _reordered(self.backwards(_reordered(words, mirror))[0], mirror)
        weights = self.relevance(states.tanh()).masked_fill(~mask.unsqueeze(2), MASKED).softmax(1)
        return (states * weights).sum(1).tanh()


class ConcatHead(Head):
    def __init__(self, manifest: Manifest, dropout: float = 0.0) -> None:
        super().__init__(manifest, dropout)
        self.reads_image = manifest.image_encoder is not None
        self.summary: nn.Module = _Mean()
        if manifest.head == "cnn":
            self.summary = _Convolutions(manifest.feature_width)
        elif manifest.head == "bilstm":
            self.summary = _BiLstm(manifest.feature_width, manifest.text_length * (self.reads_text + self.reads_ocr))

    def fuse(self, image: Tensor, text: Tokens, ocr: Tokens) -> Fused:
        summaries = [image.mean(1)] if self.reads_image else []
        if self.reads_text or self.reads_ocr:
            summaries.append(self.summary(*self._words_without_gaps(text, ocr)))
        return Fused(torch.cat(summaries, 1))

    def _words_without_gaps(self, text: Tokens, ocr: Tokens) -> Tokens:
        words, mask = self.words(text, ocr)
        if not (self.reads_text and self.reads_ocr):
            return Tokens(words, mask)
        positions, text_length = torch.arange(mask.shape[1], device=mask.device), text.mask.sum(1, keepdim=True)
        positions = torch.where(positions < text_length, positions, positions - text_length + text.mask.shape[1])
        return Tokens(_reordered(words, positions), real_positions(mask.sum(1, keepdim=True), mask.shape[1]))
