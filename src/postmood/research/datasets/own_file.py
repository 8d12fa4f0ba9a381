"""A user's posts file with a column of labels."""

import logging
import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from postmood.core.errors import PostmoodError
from postmood.core.posts import Failure
from postmood.files.columns import Columns, label_column, spellings
from postmood.files.fetch import Fetcher
from postmood.files.layout import Versions, first_cell
from postmood.files.names import Record
from postmood.files.posts import PostsFile
from postmood.research.datasets.examples import SPLIT_NAMES, Dataset, Example

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    """How the user wants a file read."""

    columns: Columns = field(default_factory=Columns)
    encoding: str | None = None
    fetch: Fetcher | None = None

    def for_other_files(self) -> Self:
        """The user's choices were made for the main file. Another file follows them where it has those columns."""
        return replace(self, columns=replace(self.columns, required=False), encoding=None)


USUAL = Reading()


def read_labelled_file(path: Path, reading: Reading = USUAL) -> Dataset:
    file = PostsFile(path, reading.encoding, reading.columns)
    labels = label_column(file.survey, reading.columns, file.name)
    image_labels, text_labels, splits = (spellings(file.survey, key) for key in ("imagelabel", "textlabel", "split"))
    if not file.is_plain:
        file.announce(also_read={"labels": labels + image_labels + text_labels, "splits": splits})
    examples = []
    first_spellings: dict[str, str] = {}
    for post, cells in file.rows():
        if isinstance(post, Failure):
            raise _mistake(path, post.id, post.error)
        if not isinstance(post.id, Hashable):
            raise _mistake(path, post.id, "an id must be a string or a number")
        if (label := _word(cells, labels)) is None:
            raise _mistake(path, post.id, "the label is missing")
        split = SPLIT_NAMES.get((_word(cells, splits) or "").lower())
        if split is None and any(name in cells for name in splits):
            raise _mistake(path, post.id, "split must be train, validation or test")
        plain = unicodedata.normalize("NFKC", label).casefold().removesuffix(".0").strip(".")
        if label != (first := first_spellings.setdefault(plain, label)):
            raise _mistake(path, post.id, f"'{label}' and '{first}' look like one label; use one spelling")
        examples.append(Example(post, label, _word(cells, image_labels), _word(cells, text_labels), split))
    return Dataset(path.name, _with_images_fetched(examples, reading.fetch) if reading.fetch else examples)


def _word(cells: Record, versions: Versions) -> str | None:
    cell = first_cell(cells, versions)
    return None if cell is None else str(cell).strip()


def _mistake(path: Path, post_id: object, problem: str) -> PostmoodError:
    return PostmoodError(f"{path}, post {post_id}: {problem}")


def _with_images_fetched(examples: list[Example], fetch: Fetcher) -> list[Example]:
    fetched = []
    for example, post in zip(examples, fetch(example.post for example in examples), strict=True):
        if isinstance(post, Failure):
            log.warning("Post %s is left out: %s", post.id, post.error)
        else:
            fetched.append(replace(example, post=post))
    return fetched
