from itertools import permutations

import numpy as np
import pytest
from lime.lime_base import LimeBase

from postmood.explanation.surrogate import Subsets


@pytest.mark.parametrize("draw", [Subsets.of_words, Subsets.of_regions])
@pytest.mark.parametrize("parts", [1, 2, 5])
def test_few_parts_get_what_they_add_in_the_average_order(draw, parts):
    subsets = draw(parts, 32, seed=0)
    probabilities = np.random.default_rng(0).random((len(subsets.kept), 2))
    value = {frozenset(np.flatnonzero(kept)): row for kept, row in zip(subsets.kept, probabilities, strict=True)}
    orders, expected = list(permutations(range(parts))), np.zeros((parts, 2))
    for order in orders:
        for place, part in enumerate(order):
            expected[part] += (value[frozenset(order[: place + 1])] - value[frozenset(order[:place])]) / len(orders)
    weights = subsets.fit(probabilities)
    assert weights == pytest.approx(expected)
    assert weights.sum(0) == pytest.approx(value[frozenset(range(parts))] - value[frozenset()])


def test_many_parts_get_limes_weights():
    drawn = Subsets.of_words(12, 256, seed=0)
    probabilities = np.random.default_rng(0).random((len(drawn.kept), 2))
    rows, answers = (np.repeat(array, drawn.repeats, 0) for array in (drawn.kept, probabilities))
    lime = LimeBase(lambda distances: np.sqrt(np.exp(-(distances**2) / 0.25**2)))
    theirs = lime.explain_instance_with_data(rows.astype(float), answers, 1 - np.sqrt(rows.mean(1)), 1, 12, "none")[1]
    assert drawn.fit(probabilities)[:, 1] == pytest.approx([weight for _, weight in sorted(theirs)])


@pytest.mark.parametrize(("parts", "samples"), [(5, 16), (9, 32), (9, 256)])
def test_the_penalty_does_not_swamp_few_samples(parts, samples):
    drawn = Subsets.of_words(parts, samples, seed=0)
    assert drawn.fit(0.5 * drawn.kept[:, :1]).sum() == pytest.approx(0.5, abs=0.05)
