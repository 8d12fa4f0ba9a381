"""Labelled posts: a posts file with a `label` column, or MVSA-Single in its published layout."""

import json
import random
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from postmood.errors import PostmoodError
from postmood.post_files import read_rows
from postmood.posts import Failure, Post

SENTIMENTS = ["positive", "neutral", "negative"]
TRAIN, VALIDATION, TEST = "train", "validation", "test"
_SPLIT_NAMES = {"train": TRAIN, "validation": VALIDATION, "valid": VALIDATION, "val": VALIDATION, "dev": VALIDATION}
_SPLIT_NAMES["test"] = TEST
_MVSA_LABELS = "labelResultAll.txt"


@dataclass(frozen=True)
class Example:
    """`image_label` and `text_label` say what each modality expresses alone, where that is known."""

    post: Post
    label: str
    image_label: str | None = None
    text_label: str | None = None
    split: str | None = None


def read_examples(path: Path, split_folder: Path | None = None) -> list[Example]:
    examples = _read_mvsa_single(path) if path.is_dir() else _read_labelled_file(path)
    return _with_published_split(examples, split_folder) if split_folder else examples


def _read_labelled_file(path: Path) -> list[Example]:
    examples = []
    spellings: dict[str, str] = {}
    for row in read_rows(path):
        if isinstance(row.post, Failure):
            raise PostmoodError(f"{path}, post {row.post.id}: {row.post.error}")
        label, image_label, text_label, split = (
            None if row.columns.get(name) is None else str(row.columns[name]).strip() or None
            for name in ("label", "image_label", "text_label", "split")
        )
        if label is None:
            raise PostmoodError(f"{path}, post {row.post.id}: the label is missing")
        if "split" in row.columns:
            split = _SPLIT_NAMES.get((split or "").lower())
            if split is None:
                raise PostmoodError(f"{path}, post {row.post.id}: split must be train, validation or test")
        first = spellings.setdefault(
            unicodedata.normalize("NFKC", label).casefold().removesuffix(".0").strip("."), label
        )
        if label != first:
            raise PostmoodError(
                f"{path}, post {row.post.id}: '{label}' and '{first}' look like one label; use one spelling"
            )
        examples.append(Example(row.post, label, image_label, text_label, split))
    return examples


def _read_mvsa_single(folder: Path) -> list[Example]:
    if not (folder / _MVSA_LABELS).is_file():
        raise PostmoodError(f"{folder} is not MVSA-Single: it has no {_MVSA_LABELS}")
    examples = []
    for number, line in enumerate((folder / _MVSA_LABELS).read_text("utf-8-sig").splitlines()[1:], 2):
        if not (fields := line.replace(",", " ").split()):
            continue
        if len(fields) != 3 or not set(fields[1:]) <= set(SENTIMENTS):
            raise PostmoodError(f"{folder / _MVSA_LABELS}, line {number}: expected an id and one 'text,image' pair")
        post_id, text_label, image_label = fields
        polar = {text_label, image_label} - {"neutral"}
        if len(polar) < 2:  # the standard protocol drops posts that are positive and negative at once
            text = (folder / "data" / f"{post_id}.txt").read_text("gb18030", errors="replace")
            post = Post(id=post_id, image=folder / "data" / f"{post_id}.jpg", text=text)
            examples.append(Example(post, polar.pop() if polar else "neutral", image_label, text_label))
    return examples


def _with_published_split(examples: list[Example], folder: Path) -> list[Example]:
    """`folder` has CLMLF's form: train.json, dev.json and test.json, each a list of objects with an id."""
    split_of: dict[str, str] = {}
    for name in ("train", "dev", "test"):
        path = folder / f"{name}.json"
        try:
            split_of |= {str(entry["id"]): _SPLIT_NAMES[name] for entry in json.loads(path.read_bytes())}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise PostmoodError(f"{path} is not a JSON list of objects with an id: {error!r}") from error
    if missing := [example.post.id for example in examples if str(example.post.id) not in split_of]:
        raise PostmoodError(f"{len(missing)} posts are in no split of {folder}, such as {missing[0]}")
    return [replace(example, split=split_of[str(example.post.id)]) for example in examples]


def with_validation_split(examples: list[Example], seed: int) -> list[Example]:
    """Hold out a tenth of each label's training posts, unless a validation split is there already."""
    if any(example.split == VALIDATION for example in examples):
        return [replace(example, split=example.split or TRAIN) for example in examples]
    copies: dict[str, dict[object, list[Example]]] = defaultdict(lambda: defaultdict(list))
    for example in examples:
        if example.split != TEST:
            copies[example.label][replace(example.post, id=None)].append(example)
    result = [example for example in examples if example.split == TEST]
    for label, by_content in sorted(copies.items()):
        if len(by_content) < 2:
            raise PostmoodError(f"the label '{label}' has one distinct post; training needs at least two of each")
        groups = list(by_content.values())
        random.Random(seed).shuffle(groups)
        held_out = max(1, len(groups) // 10)
        for index, group in enumerate(groups):
            result += [replace(example, split=VALIDATION if index < held_out else TRAIN) for example in group]
    return result


def label_order(examples: list[Example], given: list[str] | None) -> tuple[list[str], bool]:
    """The labels, and whether their order is a scale."""
    counts = Counter(example.label for example in examples if example.split == TRAIN)
    is_sentiment = set(counts) == set(SENTIMENTS)
    labels = given or (SENTIMENTS if is_sentiment else sorted(counts))
    if len(labels) < 2 or len(set(labels)) < len(labels):
        raise PostmoodError(f"training needs at least two labels, each named once, not {labels}")
    for example in examples:
        for label in (example.label, example.image_label, example.text_label):
            if label is not None and label not in labels:
                raise PostmoodError(f"post {example.post.id} has the label '{label}', which is not one of {labels}")
    if unused := [label for label in labels if not counts[label]]:
        raise PostmoodError(f"no training post has the label '{unused[0]}'")
    return labels, bool(given) or is_sentiment
