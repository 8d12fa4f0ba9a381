"""An epoch's batches. They depend on the seed and the epoch alone, so a resumed run sees the same ones."""

import random
from collections.abc import Sequence

from postmood.core.parallel import chunked
from postmood.preprocess.prepare import View
from postmood.research.training.objective import Batch, Lesson, Lessons
from postmood.research.training.recipe import Recipe

# Posts are sorted by length within this many batches' worth, which removes most padding and little randomness.
_POOLED_BATCHES = 16


def epoch_batches(sources: Sequence[tuple[Sequence[Lessons], int]], recipe: Recipe, epoch: int) -> list[Batch]:
    """Each source, given with its draws, supplies its next stretch of that many posts."""
    posts = [
        source[index % len(source)]
        for source, draws in sources
        if source
        for index in range(epoch * draws, (epoch + 1) * draws)
    ]
    chance = random.Random(f"{recipe.seed} {epoch}")
    chance.shuffle(posts)
    batches = []
    for pool in chunked(posts, _POOLED_BATCHES * recipe.batch_size):
        pool.sort(key=lambda views: len(views[View.POST].row.text) + len(views[View.POST].row.ocr))
        batches += [
            [(views[View.POST], _lone(views, recipe, chance)) for views in part]
            for part in chunked(pool, recipe.batch_size)
        ]
    return chance.sample(batches, len(batches))


def _lone(views: Lessons, recipe: Recipe, chance: random.Random) -> list[Lesson]:
    """Judges give both modalities' verdicts with the whole post's. Any other head must run again for each one."""
    lone = [lesson for view, lesson in views.items() if view is not View.POST]
    return lone if recipe.head == "judged" or not lone else [chance.choice(lone)]
