"""One training run, from data sets to a calibrated network and its checkpoint."""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from postmood.core.checkpoint import SEEN_FILE, Checkpoint, Manifest, safe_name
from postmood.core.errors import PostmoodError
from postmood.core.lexicon import Lexicon
from postmood.core.posts import Failure
from postmood.core.storage import atomic_write, is_taken, key_of
from postmood.network.model import Network
from postmood.preprocess.prepare import View
from postmood.preprocess.tokens import tokenizer_for
from postmood.research.datasets.copies import all_fingerprints
from postmood.research.datasets.examples import TEST, TRAIN, VALIDATION, Dataset, Example
from postmood.research.datasets.samples import read_samples
from postmood.research.datasets.splits import with_splits
from postmood.research.evaluation.metrics import Predictions
from postmood.research.training.architecture import untrained_manifest
from postmood.research.training.hardware import new_accelerator
from postmood.research.training.lexicon import blended, candidates, lexicon_of, temperature_scaled
from postmood.research.training.mixture import training_sources, validation_examples
from postmood.research.training.objective import lessons_for
from postmood.research.training.recipe import Recipe
from postmood.research.training.rows import Row, Views, views_of
from postmood.research.training.teacher import soft_targets
from postmood.research.training.trainer import Trainer
from postmood.research.training.validation import predictions_by_view, validation_scores

_LEAST_SCRIPT_SHARE = 0.01
# An encoder that has learnt the task in this many scripts carries it over to the others that it reads.
_MULTILINGUAL_SCRIPTS = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    data: Dataset
    recipe: Recipe
    labels: list[str] | None = None
    extra: Sequence[Dataset] = field(default_factory=list)
    parent: Checkpoint | None = None
    teacher: Checkpoint | None = None
    excluded: Sequence[Dataset] = field(default_factory=list)


def train(plan: Plan, output: Path) -> Manifest | None:
    """Write the checkpoint to the new folder `output`. Of several processes, the first does, and returns it."""
    output = output.resolve()
    if is_taken(output):
        raise PostmoodError(f"{output} already exists; name a new folder for the model")
    output.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=output.parent).close()  # to fail now, not after the hours of work
    run = Run(plan, safe_name(output.name))
    resume_file = output.with_name(f"{output.name}.resume-{run.key[:12]}")
    manifest = run.fit(resume_file)
    if not run.accelerator.is_main_process:
        return None
    with atomic_write(output, overwrite=False) as draft:
        draft.mkdir()
        manifest.save(draft)
        run.network.save(draft)
        if run.lexicon:
            run.lexicon.save(draft)
        np.save(draft / SEEN_FILE, np.array(sorted(run.seen), np.uint64))
    resume_file.unlink()
    return manifest


class Run:
    def __init__(self, plan: Plan, name: str) -> None:
        self._plan, self.accelerator = plan, new_accelerator()
        if not self.accelerator.is_main_process:
            logging.getLogger("postmood").setLevel(logging.ERROR)
        parent = plan.parent.manifest if plan.parent else None
        self.data = with_splits(plan.data.spelled_as(plan.labels or (parent.labels if parent else [])))
        self.labels, self._ordered = self._label_order(parent)
        torch.manual_seed(plan.recipe.seed)
        self.network = Network(untrained_manifest(name, self.labels, plan.recipe, parent), plan.recipe.dropout)
        if plan.parent:
            self.network.start_from(plan.parent)
        self._tokenize = tokenizer_for(self.network.tokenizer_json(), self.network.manifest)
        extra = [dataset.spelled_as(self.labels) for dataset in plan.extra]
        for dataset in extra:
            dataset.check_labels(self.labels)
        self._mixture = training_sources(self.data, extra, plan.excluded, plan.recipe)
        sources, validation = [one.examples for one in self._mixture], validation_examples(self.data, plan.recipe)
        with self.accelerator.main_process_first():  # the others then find the cache filled
            views, self._unreadable = self._views([*chain(*sources), *validation])
        self._sources = [[views[example] for example in source if example in views] for source in sources]
        self._main_sources = sum(source.is_main for source in self._mixture)
        # Extra posts may show one picture many times, so they teach only as wholes.
        self._sources[self._main_sources :] = [
            [{View.POST: views[View.POST]} for views in source] for source in self._sources[self._main_sources :]
        ]
        self._validation = [row for example in validation for row in views.get(example, {}).values()]
        self._main = [views[View.POST] for views in chain(*self._sources[: self._main_sources])]
        if not self._main or not self._validation:
            raise PostmoodError("no training post, or no validation post, can be read")
        self._rows = [row for views in chain(*self._sources) for row in views.values()]
        posts = (row.sample.example.post for row in self._rows + self._validation if row.view is View.POST)
        self.seen = all_fingerprints(posts).union(*(one.seen() for one in (plan.parent, plan.teacher) if one))
        self.lexicon: Lexicon | None = None
        counts = Counter(row.label for row in self._main)
        self._balance_offset = plan.recipe.balance * torch.tensor([counts[one] + 1 for one in self.labels]).log()
        self._trainer = Trainer(self.network, plan.recipe, self.accelerator, ordered_labels=self._ordered)

    @property
    def key(self) -> str:
        """Equal for runs that would train the same model."""
        plan = self._plan
        rows = [
            (row.pixels_file and row.pixels_file.name, row.text, row.ocr, row.label)
            for row in self._rows + self._validation
        ]
        others = [checkpoint and checkpoint.checksums() for checkpoint in (plan.parent, plan.teacher)]
        return key_of(plan.recipe, self.network.manifest, self._ordered, rows, others)

    def fit(self, resume_file: Path | None = None) -> Manifest:
        """Train and calibrate `network`."""
        plan, trainer = self._plan, self._trainer
        whole = [row for row in self._rows if row.view is View.POST]
        with self.accelerator.main_process_first(), trainer.scoring() as runner:
            runner.cache_features(chain(self._rows, self._validation, trainer.augmented(whole)))
            targets = soft_targets(plan.teacher, self._rows, self.labels, self.accelerator) if plan.teacher else []
        metrics: dict[str, Any] = {}
        inherited = lexicon_of(plan.parent, self.labels) if plan.parent else None
        if self._parent_can_answer():
            logits = self._validation_logits()
            trainer.consider(0, self._scores(logits))
            metrics["before"] = {"epoch": 0} | self._scores(logits, inherited)
        lessons = lessons_for(self._sources, self._main_sources, self.labels, plan.recipe, targets)
        sources = [(posts, source.draws) for posts, source in zip(lessons, self._mixture, strict=True)]
        trainer.fit(sources, lambda: self._scores(self._validation_logits()), resume_file)
        self.network.head.calibrate(trainer.progress.best["temperature"])
        best = trainer.progress.best | (self._fit_lexicon(inherited) if plan.recipe.lexicon else {})
        metrics |= {"validation": best, "epochs": trainer.progress.epochs}
        return replace(self.network.manifest, **self._scripts(), training=self._provenance(), metrics=metrics)

    def predictions(self, split: str) -> dict[View, Predictions]:
        """By the network as it is in memory, not as exported."""
        examples = self.data.part(split)
        views, _ = self._views(examples)
        rows = [row for example in examples for row in views.get(example, {}).values()]
        with self._trainer.scoring() as runner:
            runner.cache_features(rows)
            return predictions_by_view(rows, blended(self.lexicon, rows, runner.logits(rows)), self.labels)

    def _parent_can_answer(self) -> bool:
        """Whether the network starts as a whole model, with weights for every part and label."""
        parent, own = self._plan.parent and self._plan.parent.manifest, self.network.manifest
        return bool(
            parent and (parent.head, parent.stages) == (own.head, own.stages) and {*own.labels} <= {*parent.labels}
        )

    def _validation_logits(self) -> torch.Tensor:
        with self._trainer.scoring() as runner:
            return runner.logits(self._validation)

    def _scores(self, logits: torch.Tensor, lexicon: Lexicon | None = None) -> dict[str, Any]:
        rows = self._validation
        return validation_scores(rows, blended(lexicon, rows, logits), self.labels, self._balance_offset)

    def _fit_lexicon(self, inherited: Lexicon | None) -> dict[str, Any]:
        """Returns the blend's validation scores."""
        choices = candidates(self._main, self.labels, self._balance_offset)
        logits = self._validation_logits()
        scored = [(self._scores(logits, one), one) for one in [*choices, inherited] if one]
        scores, lexicon = min(scored, key=lambda pair: pair[0]["validation_loss"])
        self.lexicon = temperature_scaled(lexicon, scores["temperature"])
        return scores

    def _label_order(self, parent: Manifest | None) -> tuple[list[str], bool]:
        labels, ordered = self.data.label_order(self._plan.labels)
        if parent and not ordered and set(labels) <= set(parent.labels):
            return sorted(labels, key=parent.labels.index), parent.training.get("ordered_labels", False)
        return labels, ordered

    def _views(self, examples: Sequence[Example]) -> tuple[dict[Example, Views], list[Failure]]:
        manifest = self.network.manifest
        samples, failures = read_samples(examples, manifest, with_ocr=manifest.reads_ocr)
        is_wanted = self._plan.recipe.lone_modalities or manifest.head == "judged"  # Judges learn from nothing else.
        lone = is_wanted and bool(manifest.image_encoder) and manifest.reads_text
        views = {}
        for number, sample in enumerate(samples):
            is_moved = self._plan.recipe.either_slot and sample.example.split == TRAIN and number % 2 == 1
            views[sample.example] = views_of(
                sample, manifest, self._tokenize, lone_modalities=lone, in_ocr_slot=is_moved
            )
        return views, failures

    def _scripts(self) -> dict[str, Any]:
        """The manifest's `scripts` and `main_script`."""
        counts = _script_counts(row for row in self._rows if row.view is View.POST)
        if not counts or not self.network.manifest.text_encoder:
            return {"scripts": None, "main_script": None}
        common = {script for script, count in counts.items() if count >= _LEAST_SCRIPT_SHARE * counts.total()}
        inherited = self._plan.parent.manifest.scripts if self._plan.parent else []
        scripts = None if inherited is None or len(common) >= _MULTILINGUAL_SCRIPTS else sorted({*common, *inherited})
        main = _script_counts(self._main)
        return {"scripts": scripts, "main_script": max(main, key=main.__getitem__, default=None)}

    def _provenance(self) -> dict[str, Any]:
        plan = self._plan
        return {
            "data": plan.data.name,
            "posts": {
                TRAIN: len(self._main),
                VALIDATION: sum(row.view is View.POST for row in self._validation),
                TEST: len(self.data.part(TEST)),
            },
            "sources": {source.name: len(posts) for source, posts in zip(self._mixture, self._sources, strict=True)},
            "unreadable": [failure.id for failure in self._unreadable],
            "from": plan.parent and plan.parent.manifest.name,
            "teacher": plan.teacher and plan.teacher.manifest.name,
            "ordered_labels": self._ordered,
            "device": self.accelerator.device.type,
            "processes": self.accelerator.num_processes,
            "recipe": asdict(plan.recipe),
        }


def _script_counts(rows: Iterable[Row]) -> Counter[str]:
    return Counter(filter(None, (row.sample.post.script for row in rows)))
