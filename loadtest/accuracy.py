"""A model's scores on a data set's test split, through `postmood predict`."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from postmood.checkpoint import DEFAULT_MODEL
from postmood.training.datasets import TEST, Example, read_examples
from postmood.training.metrics import classification_scores


def predictions(examples: list[Example], columns: list[str], options: list[str]) -> list[dict[str, Any]]:
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as posts:
        for example in examples:
            print(json.dumps({name: getattr(example.post, name) for name in columns}, default=str), file=posts)
        posts.flush()
        command = [sys.executable, "-m", "postmood", "predict", posts.name, "--json", *options]
        lines = subprocess.run(command, stdout=subprocess.PIPE).stdout.splitlines()
    return [json.loads(line) for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="an MVSA-Single folder")
    parser.add_argument("--split", type=Path, required=True)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    examples = [
        example for example in read_examples(arguments.data.resolve(), arguments.split) if example.split == TEST
    ]
    runs = []
    for target, columns, truth in (
        ("cpu", ["image", "text"], "label"),
        ("cpu-fp32", ["image", "text"], "label"),
        ("cpu", ["text"], "text_label"),
        ("cpu", ["image"], "image_label"),
    ):
        runs.append(predictions(examples, columns, [f"--model={arguments.model}", f"--target={target}"]))
        predicted = [result.get("label", "refused") for result in runs[-1]]  # a refused post counts as wrong
        scores = classification_scores([getattr(example, truth) for example in examples], predicted)
        print(f"{target}, {' and '.join(columns)}: {scores}", flush=True)
    int8, fp32 = (np.array([list(result["probabilities"].values()) for result in run]) for run in runs[:2])
    shifts, changed = np.abs(int8 - fp32).max(axis=1), np.sum(int8.argmax(axis=1) != fp32.argmax(axis=1))
    print(f"int8 moves a probability by {shifts.mean():.3f} on average, {shifts.max():.3f} at most; {changed} labels")


if __name__ == "__main__":
    main()
