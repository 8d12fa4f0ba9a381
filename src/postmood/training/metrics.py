"""Scores of predicted labels, and the temperature that calibrates probabilities."""

from collections.abc import Sequence
from typing import Any

import torch
from sklearn.metrics import accuracy_score, f1_score, recall_score
from torch import Tensor
from torch.nn import functional as F


def classification_scores(truth: Sequence[str], predicted: Sequence[str]) -> dict[str, Any]:
    labels = sorted(set(truth))
    recalls = recall_score(truth, predicted, labels=labels, average=None)
    return {
        "posts": len(truth),
        "accuracy": round(float(accuracy_score(truth, predicted)), 4),
        "weighted_f1": round(float(f1_score(truth, predicted, average="weighted", zero_division=0)), 4),
        "recall": {label: round(float(recall), 4) for label, recall in zip(labels, recalls, strict=True)},
    }


def best_temperature(logits: Tensor, labels: Tensor) -> tuple[float, float]:
    """The temperature with the least cross-entropy, and that cross-entropy."""
    loss, temperature = min(
        (F.cross_entropy(logits / temperature, labels).item(), temperature)
        for temperature in torch.logspace(-1, 3, 81, base=2).tolist()
    )
    return temperature, loss
