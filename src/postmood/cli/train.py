"""Train a checkpoint on labelled posts."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from postmood.cli.options import add_data_options, positive_integer, reading_for
from postmood.core.checkpoint import Checkpoint, Manifest
from postmood.core.errors import PostmoodError, needs_extra
from postmood.research.evaluation.text_tables import markdown, score_table
from postmood.research.training.recipe import Recipe, shipped_recipes


def add_arguments(parser: ArgumentParser) -> None:
    add_data_options(parser)
    outcome = parser.add_mutually_exclusive_group(required=True)
    outcome.add_argument("-o", "--output", type=Path, help="a new folder for the checkpoint")
    outcome.add_argument("--folds", type=positive_integer, metavar="N", help="only cross-validate, without test posts")
    parser.add_argument("--from", dest="parent", metavar="NAME_OR_FOLDER", help="start from this checkpoint")
    parser.add_argument("--labels", metavar="A,B,C", help="the labels, in the order of their scale")
    parser.add_argument(
        "--recipe",
        action="append",
        default=[],
        help=f"a TOML file, SETTING=VALUE, or one of {', '.join(shipped_recipes())}; repeat it to combine them",
    )
    parser.add_argument("--extra", action="append", default=[], type=Path, metavar="DATA", help="more training posts")
    parser.add_argument(
        "--exclude", action="append", default=[], type=Path, metavar="DATA", help="train on no copy of these posts"
    )
    parser.add_argument("--teacher", metavar="NAME_OR_FOLDER", help="also learn this checkpoint's probabilities")


def run(arguments: Namespace) -> int:
    if arguments.folds == 1:
        raise PostmoodError("cross-validation needs at least two folds")
    parent, teacher = (name and Checkpoint.find(name) for name in (arguments.parent, arguments.teacher))
    labels = [label.strip() for label in arguments.labels.split(",")] if arguments.labels else None
    with needs_extra("local"):
        from postmood.research.datasets.reading import read_dataset

        reading = reading_for(arguments)
        data = read_dataset(arguments.data, arguments.split, reading)
        extra = [read_dataset(path, reading=reading.for_other_files()) for path in arguments.extra]
        excluded = [read_dataset(path, reading=reading.for_other_files()) for path in arguments.exclude]

        from postmood.research.training.architecture import settings_of
        from postmood.research.training.cross_validation import cross_validate
        from postmood.research.training.run import Plan, train

    recipe = Recipe.layered(arguments.recipe, settings_of(parent.manifest) if parent else None)
    plan = Plan(data, recipe, labels, extra, parent, teacher, excluded)
    if arguments.folds:
        views = cross_validate(plan, arguments.folds)
        scores = {view.value: predictions.scores() for view, predictions in views.items()}
        print(markdown(score_table(scores, next(iter(views.values())).labels)))
    elif manifest := train(plan, arguments.output):
        _summarise(manifest, arguments)
    return 0


def _summarise(manifest: Manifest, arguments: Namespace) -> None:
    training, best = manifest.training, manifest.metrics["validation"]
    scores = {f"{manifest.name} (epoch {best['epoch']})": best["post"]}
    if "before" in manifest.metrics:
        scores[f"{training['from']}, before training"] = manifest.metrics["before"]["post"]
    print(f"Wrote {arguments.output}. On the validation posts:\n{markdown(score_table(scores, manifest.labels))}")
    if training["from"] and "before" not in manifest.metrics:
        print(f"{training['from']} has no score to compare, since it has other labels or another head.")
    if training["unreadable"]:
        print(f"{len(training['unreadable'])} unreadable posts were left out; manifest.json has their ids.")
    if held_out := training["posts"]["test"]:
        print(f"{held_out} test posts were held out. Score them with: postmood evaluate, on the same data")
