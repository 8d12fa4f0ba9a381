"""A long text is explained by one of its passages, which bounds the work."""

import numpy as np

from postmood.explanation.lime_weights import Parts, Sampling, probabilities_of, with_others
from postmood.explanation.words import Words
from postmood.inference.classifier import Classifier, EncodedPost


def shortened(
    parts: Parts, whole: EncodedPost, classifier: Classifier, label: int, sampling: Sampling
) -> tuple[Parts, EncodedPost]:
    """The long texts' passages that speak most for the label, by slot, and the post with those in their place."""
    passages = {slot: one.passages() for slot, one in parts.items() if isinstance(one, Words)}
    long = {slot: found for slot, found in passages.items() if len(found) > 1}
    for slot in long:  # Each passage of one long text would otherwise be judged with every window of the other.
        [whole] = with_others(classifier, whole, slot, [""])
    chosen: Parts = {}
    for slot, found in long.items():
        support = []
        for passage in found:
            sampling.stop_if_cancelled()
            support.append(probabilities_of(classifier, whole, slot, [passage.text])[0][label])
        chosen[slot] = best = found[int(np.argmax(support))]
        [whole] = with_others(classifier, whole, slot, [best.text])
    return chosen, whole
