"""Which posts a run trains on, and how many of each source make an epoch."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from postmood.core.errors import PostmoodError
from postmood.research.datasets.copies import all_fingerprints, fingerprints
from postmood.research.datasets.examples import TEST, TRAIN, VALIDATION, Dataset, Example
from postmood.research.training.recipe import Recipe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A data set, or one file of a folder. Its examples are shuffled, and are only those that the run will reach."""

    name: str
    is_main: bool
    examples: list[Example]
    draws: int
    """The posts that it gives to each epoch."""


def training_sources(
    main: Dataset, extra: Sequence[Dataset], excluded: Sequence[Dataset], recipe: Recipe
) -> list[Source]:
    """No extra post shares a text or an image with a held-out one, and no post at all with an excluded one."""
    barred = all_fingerprints(example.post for dataset in excluded for example in dataset.examples)
    held_out = all_fingerprints(one.post for data in (main, *extra) if extra for one in data.part(VALIDATION, TEST))
    own, others = _by_source([main], TRAIN), _by_source(extra, TRAIN, None)
    if unknown := recipe.draws.keys() - {name for name, _ in own + others}:
        raise PostmoodError(f"the recipe draws from {', '.join(sorted(unknown))}, which the data does not have")

    def source(name: str, examples: list[Example], usual_draws: int, *, is_main: bool) -> Source:
        draws, left_out = recipe.draws.get(name, usual_draws), barred if is_main else barred | held_out
        kept = list(islice(_without_copies(_shuffled(examples, recipe.seed), left_out), draws * recipe.epochs))
        if extra or recipe.draws:
            log.info("%s: training on %d of %d posts", name, len(kept), len(examples))
        return Source(name, is_main, kept, draws if name in recipe.draws else min(draws, len(kept)))

    sources = [source(name, examples, len(examples), is_main=True) for name, examples in own]
    sharing = sum(len(examples) for name, examples in others if name not in recipe.draws)
    share = recipe.extra_share * sum(one.draws for one in sources) / max(sharing, 1)
    return sources + [source(name, posts, round(share * len(posts)), is_main=False) for name, posts in others]


def validation_examples(main: Dataset, recipe: Recipe) -> list[Example]:
    sources = _by_source([main], VALIDATION)
    return [example for _, examples in sources for example in _shuffled(examples, 0)[: recipe.validation_posts]]


def _by_source(datasets: Iterable[Dataset], *splits: str | None) -> list[tuple[str, list[Example]]]:
    sources: list[tuple[str, list[Example]]] = []
    for dataset in datasets:
        files = defaultdict(list)
        for example in dataset.part(*splits):
            files[example.source or dataset.name].append(example)
        sources += files.items()
    return sources


def _shuffled(examples: list[Example], seed: int) -> list[Example]:
    return random.Random(seed).sample(examples, len(examples))


def _without_copies(examples: list[Example], left_out: set[int]) -> Iterator[Example]:
    return (example for example in examples if not left_out or left_out.isdisjoint(fingerprints(example.post)))
