"""Rows through the network, with frozen backbones' features from the cache."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from postmood.core.parallel import chunked
from postmood.core.stages import IMAGE_ENCODER, TEXT_ENCODER, StageSpec
from postmood.network.heads.base import Fused
from postmood.network.model import Network
from postmood.research.training.features import Backbone, FrozenFeatures
from postmood.research.training.rows import Row, TokenIds

_TOKEN_STEP = 16
_SCORING_BATCH = 64


class Runner(nn.Module):
    def __init__(self, network: Network, frozen: Collection[StageSpec], device: torch.device) -> None:
        super().__init__()
        self.network, self._device = network, device
        self._backbones: dict[StageSpec, Backbone] = {IMAGE_ENCODER: self._run_images, TEXT_ENCODER: self._run_texts}
        batch_sizes = {IMAGE_ENCODER: 8, TEXT_ENCODER: 32} if device.type == "cpu" else defaultdict(lambda: 128)
        self._frozen = {
            spec: FrozenFeatures(network, spec, self._backbones[spec], batch_sizes[spec]) for spec in frozen
        }

    def cache_features(self, rows: Iterable[Row]) -> None:
        keys = self._keys(list(rows))
        for spec, features in self._frozen.items():
            features.fill(sorted(keys[spec], key=len) if spec is TEXT_ENCODER else keys[spec])

    def forward(self, rows: Sequence[Row]) -> tuple[Tensor, Fused]:
        """Each distinct image and text is encoded once, however many rows show it."""
        manifest = self.network.manifest
        features = {
            key: value for spec, keys in self._keys(rows).items() for key, value in self._encode(spec, keys).items()
        }
        absent = torch.zeros(manifest.image_patches, manifest.feature_width, device=self._device)

        def features_and_lengths(texts: list[TokenIds]) -> tuple[Tensor, Tensor]:
            batch = pad_sequence([features.get(ids, absent[:1]) for ids in texts], batch_first=True)
            return batch, self._column([len(ids) for ids in texts])

        return self.network.head(
            torch.stack([features.get(row.pixels_file, absent) for row in rows]),
            self._column([row.pixels_file is not None for row in rows]),
            *features_and_lengths([row.text for row in rows]),
            *features_and_lengths([row.ocr for row in rows]),
        )

    @torch.no_grad()
    def logits(self, rows: Sequence[Row]) -> Tensor:
        order = sorted(range(len(rows)), key=lambda index: (len(rows[index].ocr), len(rows[index].text)))
        parts = [self.forward([rows[index] for index in batch])[0] for batch in chunked(order, _SCORING_BATCH)]
        return torch.cat(parts).float().cpu()[torch.tensor(order).argsort()]

    def _column(self, values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.int32, device=self._device).unsqueeze(1)

    def _encode(self, spec: StageSpec, keys: list[Any]) -> dict[object, Tensor]:
        if not keys or spec not in self.network.encoders:
            return {}
        features = self._frozen.get(spec, self._backbones[spec])(keys)
        projected = self.network.encoders[spec].projection(torch.cat(features).to(self._device)).float()
        return dict(zip(keys, projected.split([len(item) for item in features]), strict=True))

    def _run_images(self, files: Sequence[Path]) -> list[Tensor]:
        pixels = torch.from_numpy(np.stack([np.load(file) for file in files])).to(self._device)
        return list(self.network.encoders[IMAGE_ENCODER].backbone_features(pixels))  # type: ignore[call-arg]

    def _run_texts(self, texts: Sequence[TokenIds]) -> list[Tensor]:
        groups, shortest = defaultdict(list), min(map(len, texts))
        for ids in texts:
            # A CPU pays for padding, so it runs like lengths together; a GPU pays for calls instead.
            groups[(len(ids) - shortest) // _TOKEN_STEP if self._device.type == "cpu" else 0].append(ids)
        features: dict[TokenIds, Tensor] = {}
        for group in groups.values():
            token_ids = pad_sequence([torch.tensor(ids) for ids in group], batch_first=True).to(self._device)
            lengths = self._column([len(ids) for ids in group])
            hidden = self.network.encoders[TEXT_ENCODER].backbone_features(token_ids, lengths)  # type: ignore[call-arg]
            features |= {ids: row[: len(ids)] for ids, row in zip(group, hidden, strict=True)}
        return [features[ids] for ids in texts]

    def _keys(self, rows: Sequence[Row]) -> dict[StageSpec, list[Any]]:
        manifest = self.network.manifest
        texts = [row.text for row in rows if manifest.reads_text] + [row.ocr for row in rows if manifest.reads_ocr]
        return {
            IMAGE_ENCODER: list(dict.fromkeys(row.pixels_file for row in rows if row.pixels_file)),
            TEXT_ENCODER: list(dict.fromkeys(texts)),
        }
