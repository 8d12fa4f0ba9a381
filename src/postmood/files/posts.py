"""Reading posts from a file or a folder of images."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from postmood.core.errors import PostError, PostmoodError
from postmood.core.posts import Failure, Post
from postmood.files.cells import flattened
from postmood.files.columns import Choice, Columns, choose_columns, listed
from postmood.files.names import DOCUMENTED, KNOWN, Record, key_of_name
from postmood.files.records import format_of, read_records
from postmood.files.survey import Contents, Survey, surveyed

log = logging.getLogger(__name__)


class Row(NamedTuple):
    """A post with all its columns. Rows count from 1, after the header and without empty ones."""

    post: Post | Failure
    columns: Record


def read_posts(
    path: str | PathLike[str],
    encoding: str | None = None,
    *,
    text: Choice = None,
    image: Choice = None,
    id: str | None = None,
) -> Iterator[Post | Failure]:
    """The file's posts, in order, with a `Failure` in the place of each row that is not one.

    `text`, `image` and `id` name the columns to read, where postmood should not choose them.
    """
    file = PostsFile(Path(path), encoding, Columns(text, image, id))
    if not file.is_plain:
        file.announce()
    for row in file.rows():
        yield row.post


class PostsFile:
    """A file whose columns have been chosen. Its rows can be read any number of times.

    `name` is what messages call it, and image paths are taken from `folder`. Both follow from `path` by default.
    """

    def __init__(
        self, path: Path, encoding: str | None, columns: Columns, name: str | None = None, folder: Path | None = None
    ) -> None:
        self.path, self.name, self._encoding = path, name or str(path), encoding
        self.folder = folder or (path if path.is_dir() else path.parent)
        self._known = KNOWN | {key_of_name(name) for name in columns.named()}
        self.survey = self._surveyed()
        self.layout, self._missed = choose_columns(self.survey, columns, self.name)

    @property
    def is_plain(self) -> bool:
        """Whether it has only the documented columns."""
        return all(key_of_name(name) in DOCUMENTED for name in self.survey)

    def records(self) -> Iterator[Record | PostError]:
        """The rows as they stand in the file."""
        return read_records(self.path, self._encoding, self._known)

    def rows(self) -> Iterator[Row]:
        post_in, folder = self.layout.post, self.folder
        content = {name for role, columns in self.layout.roles().items() if role != "ids" for name in columns}
        for number, record in enumerate(self._flat_records(), 1):
            if isinstance(record, PostError):
                yield Row(Failure(number, str(record)), {})
            elif content.isdisjoint(record):
                post_id = post_in(record, number, folder).id
                yield Row(Failure(post_id, f"the row has none of the columns {listed(sorted(content))}"), record)
            else:
                yield Row(post_in(record, number, folder), record)

    def announce(self, also_read: Mapping[str, Sequence[str]] | None = None) -> None:
        """Log which columns are read, and which are not."""
        if self.path.is_dir():
            return
        roles = {role: columns for role, columns in {**self.layout.roles(), **(also_read or {})}.items() if columns}
        reading = "; ".join(f"{role} from {listed(columns)}" for role, columns in roles.items())
        read = set(chain(*roles.values()))
        unread = listed(name for name in self.survey if name not in read)
        log.info("%s: reading %s.%s", self.name, reading, f" Not read: {unread}." if unread else "")
        for role, columns in self._missed.items():
            if columns:
                held = "prose" if role == "text" else "images"
                advice = f"To change that, name each column to read with --{role}-column."
                log.warning("%s: the %s in %s will not be scored. %s", self.name, held, listed(columns), advice)

    def _flat_records(self) -> Iterator[Record | PostError]:
        records = self.records()
        first = next(records, None)
        if first is None:
            raise PostmoodError(f"{self.name} has no posts")
        records = chain([first], records)
        if format_of(self.path) in ("csv", "xlsx", "folder"):
            return records
        return (flattened(record) if isinstance(record, dict) else record for record in records)

    def _surveyed(self) -> Survey:
        records = self._flat_records()
        first = next(records)
        # Every row of a table has the same columns, and the documented ones need no judging.
        is_table = format_of(self.path) not in ("json", "jsonl")
        if is_table and isinstance(first, dict) and all(key_of_name(name) in DOCUMENTED for name in first):
            return {name: Contents(filled=1) for name in first}
        survey = surveyed(record for record in chain([first], records) if isinstance(record, dict))
        if isinstance(first, PostError) and not survey:
            raise PostmoodError(f"{self.name} has no row that can be read: {first}")
        return survey
