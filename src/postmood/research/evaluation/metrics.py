"""Scores of predicted probabilities against true labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from postmood.core.stages import Array

_CALIBRATION_BINS = 10
_RESAMPLES = 2000


@dataclass(frozen=True)
class Predictions:
    labels: list[str]
    truth: Array
    """Indices into `labels`."""
    probabilities: Array

    @classmethod
    def of(cls, labels: list[str], truth: Sequence[str], probabilities: Array) -> Self:
        return cls(labels, np.array([labels.index(label) for label in truth], int), probabilities)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        truth, probabilities = [part.truth for part in parts], [part.probabilities for part in parts]
        return cls(parts[0].labels, np.concatenate(truth), np.concatenate(probabilities))

    def where(self, chosen: Array) -> Self:
        return type(self)(self.labels, self.truth[chosen], self.probabilities[chosen])

    def confusion(self) -> Array:
        """Counts, with a row for each true label and a column for each predicted one."""
        size = len(self.labels)
        return np.bincount(self.truth * size + self.probabilities.argmax(1), minlength=size**2).reshape(size, size)

    def calibration_error(self) -> float:
        """The gap between confidence and accuracy, averaged over bins that hold equally many posts."""
        confidence = self.probabilities.max(1)
        gaps = confidence - (self.probabilities.argmax(1) == self.truth)
        bins = np.array_split(gaps[confidence.argsort(kind="stable")], _CALIBRATION_BINS)
        return float(sum(abs(part.sum()) for part in bins) / len(gaps))

    def scores(self) -> dict[str, Any]:
        confusion = self.confusion()
        supports = confusion.sum(1)
        return {
            "posts": len(self.truth),
            **{name: round(float(value), 4) for name, value in _summaries(confusion).items()},
            "calibration_error": round(self.calibration_error(), 4),
            "log_loss": round(
                float(-np.log(self.probabilities[np.arange(len(self.truth)), self.truth] + 1e-12).mean()), 4
            ),
            "recall": {
                label: round(float(confusion[index, index] / supports[index]), 4)
                for index, label in enumerate(self.labels)
                if supports[index]
            },
        }

    def intervals(self) -> dict[str, list[float]]:
        """95% bootstrap intervals. Resampling posts is the same as drawing the confusion matrix's cells."""
        confusion = self.confusion()
        drawn = np.random.default_rng(0).multinomial(confusion.sum(), confusion.ravel() / confusion.sum(), _RESAMPLES)
        summaries = _summaries(drawn.reshape(-1, *confusion.shape))
        return {name: np.quantile(values, [0.025, 0.975]).round(4).tolist() for name, values in summaries.items()}


def _summaries(confusion: Array) -> dict[str, Array]:
    """Of one matrix or a stack of them. Macro averages leave out the labels that do not occur."""
    correct, true, predicted = confusion.diagonal(axis1=-2, axis2=-1), confusion.sum(-1), confusion.sum(-2)
    f1 = 2 * correct / np.maximum(true + predicted, 1)
    return {
        "accuracy": correct.sum(-1) / true.sum(-1),
        "weighted_f1": (f1 * true).sum(-1) / true.sum(-1),
        "weighted_precision": (correct / np.maximum(predicted, 1) * true).sum(-1) / true.sum(-1),
        "macro_f1": f1.sum(-1) / np.count_nonzero(true + predicted, axis=-1),
        "macro_recall": (correct / np.maximum(true, 1)).sum(-1) / np.count_nonzero(true, axis=-1),
    }
