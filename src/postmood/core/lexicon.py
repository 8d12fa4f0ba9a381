"""A linear model over a post's tokens, as TF-IDF, whose logits are added to the network's.

A few thousand posts are too few to teach an encoder slang that it has never seen; a weight for each token learns it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from postmood.core.stages import Array

LEXICON_FILE = "lexicon.npz"


@dataclass(frozen=True)
class Lexicon:
    token_ids: Array
    """Sorted."""
    rarities: Array
    weights: Array
    """[tokens, labels]"""
    bias: Array
    network_weight: Array

    def terms(self, text: Sequence[int] | Array, ocr: Sequence[int] | Array) -> tuple[Array, Array]:
        """The places of the known tokens, and their unit-length TF-IDF."""
        ids, counts = np.unique(np.concatenate([text, ocr]), return_counts=True)
        _, known, places = np.intersect1d(ids, self.token_ids, assume_unique=True, return_indices=True)
        values = (1 + np.log(counts[known])) * self.rarities[places]
        return places, values / max(np.linalg.norm(values), 1e-12)

    def blend(self, logits: Array, text: Sequence[int] | Array, ocr: Sequence[int] | Array) -> Array:
        places, values = self.terms(text, ocr)
        return self.network_weight * logits + values @ self.weights[places] + self.bias

    def save(self, folder: Path) -> None:
        np.savez(folder / LEXICON_FILE, **vars(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / LEXICON_FILE) as arrays:
            return cls(**arrays)
