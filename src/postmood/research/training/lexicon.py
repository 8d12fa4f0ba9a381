"""Fitting a lexicon, and its share of the verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import lil_array
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from postmood.core.checkpoint import Checkpoint
from postmood.core.lexicon import Lexicon
from postmood.research.training.rows import Row

_INVERSE_PENALTY = 3
_SHARES = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6)


def blended(lexicon: Lexicon | None, rows: Sequence[Row], logits: Tensor) -> Tensor:
    if lexicon is None:
        return logits
    blends = [lexicon.blend(own, row.text, row.ocr) for row, own in zip(rows, logits.numpy(), strict=True)]
    return torch.from_numpy(np.stack(blends)).float()


def lexicon_of(checkpoint: Checkpoint, labels: list[str]) -> Lexicon | None:
    """For these of its labels, in this order."""
    known = checkpoint.manifest.labels
    if not checkpoint.manifest.has_lexicon or not set(labels) <= set(known):
        return None
    lexicon, columns = Lexicon.load(checkpoint.folder), [known.index(label) for label in labels]
    return replace(lexicon, weights=lexicon.weights[:, columns], bias=lexicon.bias[columns])


def candidates(rows: Sequence[Row], labels: list[str], balance_offset: Tensor) -> list[Lexicon]:
    """One lexicon, at each share of the verdict that validation may choose."""
    ids, posts = np.unique(np.concatenate([np.union1d(row.text, row.ocr) for row in rows]), return_counts=True)
    rarities = np.log((1 + len(rows)) / (1 + posts)) + 1
    blank = Lexicon(ids, rarities, np.zeros((len(ids), len(labels))), np.zeros(len(labels)), np.array(0.0))
    terms = lil_array((len(rows), len(ids)))
    for number, row in enumerate(rows):
        places, values = blank.terms(row.text, row.ocr)
        terms[number, places] = values
    truth = [labels.index(row.label) for row in rows]
    model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=300).fit(terms.tocsr(), truth)
    # With two labels, scikit-learn gives weights for the second alone.
    columns = model.classes_[-len(model.coef_) :]
    blank.weights[:, columns], blank.bias[columns] = model.coef_.T, model.intercept_
    bias = blank.bias - balance_offset.numpy()
    return [Lexicon(ids, rarities, share * blank.weights, share * bias, np.array(1 - share)) for share in _SHARES]


def temperature_scaled(lexicon: Lexicon, temperature: float) -> Lexicon:
    return replace(
        lexicon, **{name: vars(lexicon)[name] / temperature for name in ("weights", "bias", "network_weight")}
    )
