"""Subsets of a post's parts, and each part's weight from the probabilities that the subsets get.

Where every subset can be scored, the weights are exact Shapley values. Otherwise LIME (Ribeiro et al. 2016) estimates
them with the `lime` package's distributions, kernel and penalty. Its subsets come in complementary pairs here, which
makes the same weights less noisy.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from postmood.core.stages import Array

_KERNEL_WIDTH = 0.25
# With fewer samples than this, the package's penalty of 1 would swamp them, so it shrinks in step.
_SAMPLES_FOR_FULL_PENALTY = 256


@dataclass(frozen=True)
class Subsets:
    kept: Array
    """[distinct subsets, parts], the smallest first, so that texts of like lengths share batches."""
    repeats: Array

    @classmethod
    def of_regions(cls, parts: int, samples: int, seed: int) -> "Subsets":
        return cls._all_or_paired(np.random.default_rng(seed).random((samples // 2, parts)) < 0.5, samples)

    @classmethod
    def of_words(cls, parts: int, samples: int, seed: int) -> "Subsets":
        """Every size is as likely as any other."""
        pairs = samples // 2
        sizes = np.rint((np.arange(pairs) + 0.5) / pairs * max(parts - 0.5, 0.5))
        ranks = np.random.default_rng(seed).random((pairs, parts)).argsort(1)
        return cls._all_or_paired(ranks < sizes[:, None], samples)

    @classmethod
    def _all_or_paired(cls, drawn: Array, samples: int) -> "Subsets":
        parts = drawn.shape[1]
        if 2**parts <= samples:
            subsets = np.array(list(product([False, True], repeat=parts)))
        else:
            subsets = np.concatenate([np.ones((1, parts), bool), drawn, ~drawn])[:samples]
        kept, repeats = np.unique(subsets, axis=0, return_counts=True)
        order = kept.sum(1).argsort(kind="stable")
        return cls(kept[order], repeats[order])

    def fit(self, probabilities: Array) -> Array:
        """The weights, with a row for each part and a column for each label."""
        are_all = len(self.kept) == 2 ** self.kept.shape[1]
        return self._shapley_values(probabilities) if are_all else self._ridge_weights(probabilities)

    def _shapley_values(self, probabilities: Array) -> Array:
        """What each part adds, averaged over every order in which the parts could be put in."""
        parts = self.kept.shape[1]
        # This is the share of the orders in which a part comes right after a given set of this many others.
        shares = np.array([1 / (parts * math.comb(parts - 1, others)) for others in range(parts)])
        others = self.kept.sum(1, keepdims=True) - self.kept
        return (np.where(self.kept, 1, -1) * shares[others]).T @ probabilities

    def _ridge_weights(self, probabilities: Array) -> Array:
        """Subsets count for more the nearer they are to the whole."""
        cosine_distances = 1 - np.sqrt(self.kept.mean(1))
        importance = self.repeats * np.exp(-0.5 * (cosine_distances / _KERNEL_WIDTH) ** 2)
        centred = self.kept - np.average(self.kept, 0, importance)
        weighted, penalty = centred.T * importance, min(1, self.repeats.sum() / _SAMPLES_FOR_FULL_PENALTY)
        return np.linalg.solve(weighted @ centred + penalty * np.eye(len(weighted)), weighted @ probabilities)
