"""A user's posts file with a `label` column."""

import unicodedata
from collections.abc import Hashable
from pathlib import Path

from postmood.core.errors import PostmoodError
from postmood.core.posts import Failure
from postmood.files.posts import read_rows
from postmood.research.datasets.examples import SPLIT_NAMES, Dataset, Example


def read_labelled_file(path: Path) -> Dataset:
    examples = []
    spellings: dict[str, str] = {}
    for row in read_rows(path):
        place = f"{path}, post {row.post.id}"
        if isinstance(row.post, Failure):
            raise PostmoodError(f"{place}: {row.post.error}")
        label, image_label, text_label, split = (
            None if row.columns.get(name) is None else str(row.columns[name]).strip() or None
            for name in ("label", "image_label", "text_label", "split")
        )
        if not isinstance(row.post.id, Hashable):
            raise PostmoodError(f"{place}: an id must be a string or a number")
        if label is None:
            raise PostmoodError(f"{place}: the label is missing")
        if "split" in row.columns and (split := SPLIT_NAMES.get((split or "").lower())) is None:
            raise PostmoodError(f"{place}: split must be train, validation or test")
        plain = unicodedata.normalize("NFKC", label).casefold().removesuffix(".0").strip(".")
        if label != (first := spellings.setdefault(plain, label)):
            raise PostmoodError(f"{place}: '{label}' and '{first}' look like one label; use one spelling")
        examples.append(Example(row.post, label, image_label, text_label, split))
    return Dataset(path.name, examples)
