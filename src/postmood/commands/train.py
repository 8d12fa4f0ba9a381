"""Train a checkpoint on labelled posts."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from postmood.errors import needs_extra
from postmood.training.recipe import Recipe


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a posts file with a label column, or MVSA-Single's folder")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder for the checkpoint")
    parser.add_argument("--labels", metavar="A,B,C", help="the labels, in the order of their scale")
    parser.add_argument("--split", type=Path, metavar="FOLDER", help="ids in train.json, dev.json and test.json")
    parser.add_argument("--recipe", type=Path, metavar="TOML", help="encoders and training settings")


def run(arguments: Namespace) -> int:
    recipe = Recipe.load(arguments.recipe) if arguments.recipe else Recipe()
    labels = [label.strip() for label in arguments.labels.split(",")] if arguments.labels else None
    with needs_extra("local"):
        from postmood.training.run import train

        scores = train(arguments.data, arguments.output, recipe, labels, arguments.split).metrics["validation"]["post"]
    print(
        f"Wrote {arguments.output}. On {scores['posts']} validation posts: "
        f"accuracy {scores['accuracy']:.1%}, weighted F1 {scores['weighted_f1']:.1%}."
    )
    return 0
