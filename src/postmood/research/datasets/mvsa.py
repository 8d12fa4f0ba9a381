"""MVSA-Single and MVSA-Multiple (Niu et al. 2016), and the form of CLMLF's splits (Li et al. 2022)."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from postmood.core.errors import PostmoodError
from postmood.core.posts import Post
from postmood.research.datasets.examples import SENTIMENTS, SPLIT_NAMES, Dataset, Example

LABELS_FILE = "labelResultAll.txt"

log = logging.getLogger(__name__)


def read_mvsa(folder: Path, split_folder: Path | None) -> Dataset:
    """Without `data/`, the posts are the split's texts alone."""
    if split_folder is None and (folder / "split").is_dir():
        split_folder = folder / "split"
    published = _read_split(split_folder) if split_folder else {}
    data = folder / "data"
    has_files = data.is_dir()
    if not has_files and not published:
        raise PostmoodError(f"{folder} has neither data/ nor a split to take the texts from")
    examples, unlisted = [], []
    for post_id, label, text_label, image_label in _labels(folder / LABELS_FILE):
        if published and post_id not in published:
            unlisted.append(post_id)
            continue
        split, text = published.get(post_id, (None, None))
        if has_files:
            text = (data / f"{post_id}.txt").read_text("gb18030", errors="replace")
        post = Post(id=post_id, image=data / f"{post_id}.jpg" if has_files else None, text=text)
        examples.append(Example(post, label, image_label, text_label, split))
    if len(unlisted) > len(examples) / 100:
        raise PostmoodError(f"{len(unlisted)} posts are in no split of {split_folder}; is it another data set's?")
    if unlisted:
        log.warning("The split of %s leaves out %d posts: %s", folder.name, len(unlisted), ", ".join(unlisted))
    return Dataset(folder.name, examples, SENTIMENTS)


def _labels(path: Path) -> Iterator[tuple[str, str, str, str]]:
    """Each kept post's id and its labels: the post's, the text's and the image's."""
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines()[1:], 2):
        if not (fields := line.replace(",", " ").split()):
            continue
        post_id, *votes = fields
        if len(votes) not in (2, 6) or not set(votes) <= set(SENTIMENTS):
            raise PostmoodError(f"{path}, line {number}: expected an id and one or three 'text,image' pairs")
        text_label, image_label = _majority(votes[0::2]), _majority(votes[1::2])
        if text_label and image_label:
            polar = {text_label, image_label} - {"neutral"}
            if len(polar) < 2:  # the standard protocol drops posts that are positive and negative at once
                yield post_id, polar.pop() if polar else "neutral", text_label, image_label


def _majority(votes: Sequence[str]) -> str | None:
    [(label, count)] = Counter(votes).most_common(1)
    return label if 2 * count > len(votes) else None


def _read_split(folder: Path) -> dict[str, tuple[str, str | None]]:
    """Each id's split and text."""
    entries: dict[str, tuple[str, str | None]] = {}
    for name in ("train", "dev", "test"):
        path = folder / f"{name}.json"
        try:
            entries |= {str(row["id"]): (SPLIT_NAMES[name], row.get("text")) for row in json.loads(path.read_bytes())}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise PostmoodError(f"{path} is not a JSON list of objects with an id: {error!r}") from error
    return entries
