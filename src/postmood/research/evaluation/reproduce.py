"""Rebuilding the paper's tables. Each finished run is kept, so a killed one loses little."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from postmood.core.errors import PostmoodError
from postmood.core.storage import atomic_write, key_of
from postmood.preprocess.prepare import View
from postmood.research.datasets.examples import TEST, Dataset
from postmood.research.datasets.splits import with_splits
from postmood.research.evaluation.paper_tables import ATT, CODE, TABLES, Entry
from postmood.research.evaluation.text_tables import markdown
from postmood.research.training.recipe import Recipe
from postmood.research.training.run import Plan, Run

Runs = list[dict[str, Any]]

log = logging.getLogger(__name__)


def reproduce(dataset: Dataset, shared_layers: Sequence[str], seeds: int, folder: Path) -> str:
    """Markdown. Every model has the settings of `shared_layers`, then its own."""
    dataset = with_splits(dataset)
    if not dataset.part(TEST):
        raise PostmoodError(f"{dataset.name} has no test posts")
    models = dict.fromkeys(entry.recipes for table in TABLES.values() for entry in table)
    runs: dict[tuple[str, ...], Runs] = {layers: [] for layers in models if layers is not None}
    for seed in range(seeds):
        for layers, done in runs.items():
            recipe = Recipe.layered([*shared_layers, *layers, f"seed={seed}"])
            done.append(_test_scores(dataset, recipe, "+".join(layers) or "code", folder))
    return _document(runs, Recipe.layered(shared_layers), dataset)


def _test_scores(dataset: Dataset, recipe: Recipe, name: str, folder: Path) -> dict[str, Any]:
    posts = [(example.post.id, example.label, example.split) for example in dataset.examples]
    path = folder / f"{name}-{recipe.seed}-{key_of(asdict(recipe), posts)[:12]}.json"
    if not path.exists():
        log.info("Training %s, seed %d", name, recipe.seed)
        run, resume_file = Run(Plan(dataset, recipe), "reproduction"), path.with_suffix(".resume")
        run.fit(resume_file)
        scores = run.predictions(TEST)[View.POST].scores()
        if run.accelerator.is_main_process:
            with atomic_write(path) as draft:
                draft.write_text(json.dumps(scores, indent=2))
            resume_file.unlink()
        run.accelerator.wait_for_everyone()
    return json.loads(path.read_bytes())


def _document(runs: dict[tuple[str, ...], Runs], recipe: Recipe, dataset: Dataset) -> str:
    def ours(entry: Entry, score: str) -> list[float]:
        return [] if entry.recipes is None else [100 * run[score] for run in runs[entry.recipes]]

    def cells(entry: Entry) -> list[str]:
        measured = [_spread(ours(entry, score)) for score in ("accuracy", "weighted_f1")]
        return [entry.method, *measured, f"{entry.accuracy:.2f}", f"{entry.weighted_f1:.2f}"]

    tuning = " and ".join(dict.fromkeys((recipe.image_tuning, recipe.text_tuning)))
    header = ["method", f"accuracy ({tuning})", f"weighted F1 ({tuning})", "paper's accuracy", "paper's weighted F1"]
    parts = [
        f"Ours are the mean and standard deviation of {len(ours(CODE, 'accuracy'))} seeds on the "
        f"{len(dataset.part(TEST))} test posts of {dataset.name}, with encoder tuning '{tuning}', F = "
        f"{recipe.feature_width} and {recipe.epochs} epochs. The paper tunes its encoders fully, on its own "
        "unpublished split of MVSA-Single. Our CLMLF has no back-translation. A dash marks a quoted method.",
        _verdict(ours(CODE, "accuracy"), ours(ATT, "accuracy")),
        *(f"### {title}\n\n{markdown([header, *map(cells, entries)])}" for title, entries in TABLES.items()),
    ]
    return "\n\n".join(parts) + "\n"


def _spread(values: list[float]) -> str:
    return "-" if not values else f"{mean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")


def _verdict(code: list[float], att: list[float]) -> str:
    lead = mean(code) - mean(att)
    if lead <= 0:
        return f"CoDe's modules do not beat Att here: its accuracy is {-lead:.1f} points lower."
    if min(code) <= max(att):
        return f"CoDe's modules do not clearly beat Att here: it leads by {lead:.1f} points, and their seeds overlap."
    return f"CoDe's accuracy is {lead:.1f} points above Att's."
