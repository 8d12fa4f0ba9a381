"""A model's scores on a data set's test split, through `postmood predict`."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from postmood.checkpoint import DEFAULT_MODEL
from postmood.training.datasets import TEST, Example, read_examples
from postmood.training.metrics import classification_scores


def predicted_labels(examples: list[Example], columns: list[str], options: list[str]) -> list[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as posts:
        for example in examples:
            print(json.dumps({name: getattr(example.post, name) for name in columns}, default=str), file=posts)
        posts.flush()
        command = [sys.executable, "-m", "postmood", "predict", posts.name, "--json", *options]
        lines = subprocess.run(command, stdout=subprocess.PIPE).stdout.splitlines()
    # A post that is refused counts as wrong.
    return [json.loads(line).get("label", "refused") for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="an MVSA-Single folder")
    parser.add_argument("--split", type=Path, required=True)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    examples = [
        example for example in read_examples(arguments.data.resolve(), arguments.split) if example.split == TEST
    ]
    for target, columns, truth in (
        ("cpu", ["image", "text"], "label"),
        ("cpu-fp32", ["image", "text"], "label"),
        ("cpu", ["text"], "text_label"),
        ("cpu", ["image"], "image_label"),
    ):
        predicted = predicted_labels(examples, columns, [f"--model={arguments.model}", f"--target={target}"])
        scores = classification_scores([getattr(example, truth) for example in examples], predicted)
        print(f"{target}, {' and '.join(columns)}: {scores}", flush=True)


if __name__ == "__main__":
    main()
