"""What `predict` answers for each labelled post."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from tqdm import tqdm

from postmood.core.errors import PostError
from postmood.core.parallel import ordered_map, usable_cores
from postmood.core.posts import Failure, Outcome, Result
from postmood.core.stages import Array
from postmood.inference.engine import Engine
from postmood.research.datasets.examples import Example


@dataclass(frozen=True)
class Answer:
    example: Example
    outcome: Outcome
    representation: Array | None = None
    """The vector that the label was read from."""

    @property
    def result(self) -> Result | None:
        return self.outcome if isinstance(self.outcome, Result) else None


def answers_of(engine: Engine, examples: Sequence[Example]) -> list[Answer]:
    answers = ordered_map(partial(_answer, engine), examples, usable_cores())
    return list(tqdm(answers, "Scoring", len(examples), disable=None, leave=False))


def _answer(engine: Engine, example: Example) -> Answer:
    """These are the steps of `Engine.predict`, which does not keep the representation."""
    [post] = engine.read_images([engine.prepare(example.post)])
    if isinstance(post, Failure):
        return Answer(example, replace(post, id=example.post.id))
    try:
        [(outcome, representation)] = engine.classifier_for(post).classify([post])
    except PostError as error:
        return Answer(example, Failure(example.post.id, str(error)))
    return Answer(example, replace(outcome, id=example.post.id), representation)
