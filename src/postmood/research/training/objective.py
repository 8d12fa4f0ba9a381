"""The training losses: Eq. 13 on whole posts, and cross-entropy alone on posts with a modality dropped."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from postmood.network import losses
from postmood.network.heads.base import Fused
from postmood.network.heads.code import CodeHead
from postmood.network.heads.judged import JudgedHead
from postmood.preprocess.prepare import View
from postmood.research.training.recipe import Recipe
from postmood.research.training.rows import Row
from postmood.research.training.runner import Runner


@dataclass(frozen=True)
class Lesson:
    """A row with what it should teach."""

    row: Row
    label: int
    target: Tensor
    """Probabilities: the label's, blended with a teacher's."""
    offset: Tensor
    """Added to the logits in training only; see `lessons_for`."""


Lessons = dict[View, Lesson]
Batch = list[tuple[Lesson, list[Lesson]]]
"""Each post whole, and with a modality dropped if it has two."""
_MAIN = -1
_LEAST_MODALITY_SHARE = 0.1


def lessons_for(
    sources: Sequence[Sequence[Mapping[View, Row]]],
    main: int,
    labels: list[str],
    recipe: Recipe,
    soft_targets: Sequence[Tensor] = (),
) -> list[list[Lessons]]:
    """The first `main` sources are the main data. `soft_targets` has a teacher's probabilities for each row.

    Offsets are logit adjustment (Menon et al. 2021). They account for how often each label occurs in the row's own
    source and modality, so that the model learns the main data's rates, flattened by the recipe's `balance`.
    The main data's rates say little of a modality that it seldom shows alone, which has `lone_balance` instead.
    """
    counts: dict[tuple[int, View], Tensor] = defaultdict(lambda: torch.ones(len(labels)))
    for number, source in enumerate(sources):
        for row in (row for views in source for row in views.values()):
            for owner in (number, _MAIN) if number < main else (number,):
                counts[owner, row.sample.modality(row.view)][labels.index(row.label)] += 1
    rates = {key: (count / count.sum()).log() for key, count in counts.items()}
    shown = Counter(views[View.POST].sample.modality(View.POST) for source in sources[:main] for views in source)
    usual = {modality for modality, count in shown.items() if count >= _LEAST_MODALITY_SHARE * shown.total()}
    balances = {modality: recipe.balance if modality in usual else recipe.lone_balance for modality in View}
    offsets = {
        (number, modality): rate - (1 - balances[modality]) * rates.get((_MAIN, modality), rate)
        for (number, modality), rate in rates.items()
    }
    one_hot, soft = torch.eye(len(labels)), iter(soft_targets)

    def lesson(number: int, row: Row) -> Lesson:
        label, offset = labels.index(row.label), offsets[number, row.sample.modality(row.view)]
        target = one_hot[label]
        if (probabilities := next(soft, None)) is not None:
            target = target.lerp((probabilities.log() + offset).softmax(0), recipe.teacher_share)
        return Lesson(row, label, target, offset)

    return [
        [{view: lesson(number, row) for view, row in views.items()} for views in source]
        for number, source in enumerate(sources)
    ]


class Objective(nn.Module):
    pair_weights: Tensor

    def __init__(self, runner: Runner, recipe: Recipe, *, ordered_labels: bool) -> None:
        super().__init__()
        self.runner, self._contrastive = runner, recipe.contrastive
        label_count = len(runner.network.manifest.labels)
        self.register_buffer("pair_weights", losses.pair_weights(label_count, ordered=ordered_labels))

    def forward(self, batch: Batch, augmented: Sequence[Row]) -> dict[str, Tensor]:
        """`augmented` is empty, or has a copy of each whole post."""
        whole, lone = [post for post, _ in batch], [lesson for _, lessons in batch for lesson in lessons]
        lessons = whole if isinstance(self.runner.network.head, JudgedHead) else whole + lone
        logits, fused = self.runner([*(lesson.row for lesson in lessons), *augmented])
        if opinions := fused.opinions:
            verdicts = {View.TEXT: opinions.text, View.IMAGE: opinions.image}
            alone = [verdicts[lesson.row.view][index] for index, (_, views) in enumerate(batch) for lesson in views]
            terms = {"classification": self._errors(opinions.judges, whole), "code": self._errors(opinions.code, whole)}
        else:
            alone = list(logits[len(whole) : len(lessons)])
            terms = {"classification": self._errors(logits[: len(whole)], whole)}
        if lone:
            terms["one_modality"] = self._errors(torch.stack(alone), lone)
        terms = {name: errors / len(whole) for name, errors in terms.items()}
        labels = torch.tensor([lesson.label for lesson in whole], device=logits.device)
        if augmented:
            own, copies = fused.representation[: len(whole)], fused.representation[len(lessons) :]
            terms["label_contrastive"] = losses.label_contrastive_loss(own, labels)
            terms["data_contrastive"] = losses.data_contrastive_loss(own, copies)
        return terms | self._decomposition_terms(whole, labels, fused)

    def _errors(self, logits: Tensor, lessons: Sequence[Lesson]) -> Tensor:
        offsets = torch.stack([lesson.offset for lesson in lessons]).to(logits.device)
        targets = torch.stack([lesson.target for lesson in lessons]).to(logits.device)
        return F.cross_entropy(logits.float() + offsets, targets, reduction="sum")

    def _decomposition_terms(self, whole: Sequence[Lesson], labels: Tensor, fused: Fused) -> dict[str, Tensor]:
        head = self.runner.network.head
        if fused.shared is None or not isinstance(head, CodeHead):
            return {}
        projections = (head.image_projection, head.text_projection)
        terms = {"exclusive": torch.stack([losses.exclusive_loss(*one.projectors()) for one in projections]).sum()}
        paired = [index for index, lesson in enumerate(whole) if lesson.row.sample.modality(View.POST) is View.POST]
        if paired and self._contrastive:
            image, text = (shared[paired] for shared in fused.shared)
            terms["contrastive"] = losses.soft_contrastive_loss(image, text, labels[paired], self.pair_weights)
        return terms
