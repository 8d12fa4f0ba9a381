"""LIME (Ribeiro et al. 2016): random subsets of a post's parts, and a linear model of their probabilities.

The subsets' distributions, the kernel and the penalty are the `lime` package's. Subsets come in complementary pairs
here, which makes the same weights less noisy.
"""

from dataclasses import dataclass

import numpy as np

from postmood.core.stages import Array

_KERNEL_WIDTH = 0.25
_PENALTY = 1


@dataclass(frozen=True)
class Subsets:
    kept: Array
    """[distinct subsets, parts], the smallest first, so that texts of like lengths share batches."""
    repeats: Array

    @classmethod
    def of_regions(cls, parts: int, samples: int, seed: int) -> "Subsets":
        return cls._paired(np.random.default_rng(seed).random((samples // 2, parts)) < 0.5, samples)

    @classmethod
    def of_words(cls, parts: int, samples: int, seed: int) -> "Subsets":
        """Every size is as likely as any other."""
        pairs = samples // 2
        sizes = np.rint((np.arange(pairs) + 0.5) / pairs * max(parts - 0.5, 0.5))
        ranks = np.random.default_rng(seed).random((pairs, parts)).argsort(1)
        return cls._paired(ranks < sizes[:, None], samples)

    @classmethod
    def _paired(cls, drawn: Array, samples: int) -> "Subsets":
        whole = np.ones((1, drawn.shape[1]), bool)
        kept, repeats = np.unique(np.concatenate([whole, drawn, ~drawn])[:samples], axis=0, return_counts=True)
        order = kept.sum(1).argsort(kind="stable")
        return cls(kept[order], repeats[order])

    def fit(self, probabilities: Array) -> Array:
        """[parts, labels]: ridge regression, in which subsets count for more the nearer they are to the whole."""
        cosine_distances = 1 - np.sqrt(self.kept.mean(1))
        importance = self.repeats * np.exp(-0.5 * (cosine_distances / _KERNEL_WIDTH) ** 2)
        centred = self.kept - np.average(self.kept, 0, importance)
        weighted = centred.T * importance
        return np.linalg.solve(weighted @ centred + _PENALTY * np.eye(len(weighted)), weighted @ probabilities)
