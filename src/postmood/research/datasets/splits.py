"""Seeded, stratified splits that keep copies of a post together."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scipy.cluster.hierarchy import DisjointSet

from postmood.core.errors import PostmoodError
from postmood.research.datasets.copies import fingerprints
from postmood.research.datasets.examples import TEST, TRAIN, VALIDATION, Dataset, Example

# A text or image in more of the posts than this is a stock phrase or a template, not a copy.
_TEMPLATE_SHARE = 0.02
# Not the recipe's, so that runs with different seeds can be compared.
_SEED = 0


def with_splits(dataset: Dataset) -> Dataset:
    """With no split given, validation and test posts are held out; with no validation posts, only those."""
    if dataset.part(VALIDATION):
        return replace(dataset, examples=[replace(one, split=one.split or TRAIN) for one in dataset.examples])
    held_out = {VALIDATION: 0.1} | ({} if dataset.part(TRAIN, TEST) else {TEST: dataset.test_share})
    examples = dataset.part(TEST)
    for groups in _groups_by_label(dataset.part(TRAIN, None), len(held_out) + 1):
        total = sum(map(len, groups))
        for done, (split, share) in enumerate(held_out.items()):
            taken = 0
            while taken < max(1, round(share * total)) and len(groups) > len(held_out) - done:
                taken += len(groups[-1])
                examples += [replace(example, split=split) for example in groups.pop()]
        examples += [replace(example, split=TRAIN) for group in groups for example in group]
    return replace(dataset, examples=examples)


def folds(dataset: Dataset, count: int) -> Iterator[Dataset]:
    """The training and validation posts, with each of `count` parts in turn as the validation split."""
    strata = list(_groups_by_label(dataset.part(TRAIN, VALIDATION), count))
    for fold in range(count):
        examples = [
            replace(example, split=VALIDATION if index % count == fold else TRAIN)
            for groups in strata
            for index, group in enumerate(groups)
            for example in group
        ]
        yield replace(dataset, examples=examples + dataset.part(TEST))


def _groups_by_label(examples: Sequence[Example], least: int) -> Iterator[list[list[Example]]]:
    """For each label, its groups of copies, shuffled. Copies that disagree go with their commonest label."""
    strata: dict[str, list[list[Example]]] = {label: [] for label in sorted({example.label for example in examples})}
    for group in _copies(examples):
        strata[Counter(example.label for example in group).most_common(1)[0][0]].append(group)
    for label, groups in strata.items():
        if len(groups) < least:
            raise PostmoodError(
                f"the label '{label}' has too few distinct posts ({len(groups)}); each label needs at least {least}"
            )
        random.Random(_SEED).shuffle(groups)
        yield groups


def _copies(examples: Sequence[Example]) -> list[list[Example]]:
    prints = [fingerprints(example.post) for example in examples]
    uses = Counter(part for whole in prints for part in whole)
    most_uses = max(2, _TEMPLATE_SHARE * len(examples))
    joined = DisjointSet(range(len(examples)))
    first_with: dict[object, int] = {}
    for index, whole in enumerate(prints):
        for key in (whole, *(part for part in whole if uses[part] <= most_uses)):
            joined.merge(index, first_with.setdefault(key, index))
    groups = defaultdict(list)
    for index, example in enumerate(examples):
        groups[joined[index]].append(example)
    return list(groups.values())
