"""Any data set, told by the files that it holds."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from postmood.core.errors import PostmoodError
from postmood.research.datasets import memosen, mvsa, sarcasm, tumemo
from postmood.research.datasets.examples import Dataset, Example
from postmood.research.datasets.own_file import USUAL, Reading, read_labelled_file

log = logging.getLogger(__name__)

# A file that marks each layout, as a pattern; its reader takes the folder that holds it.
_READERS: dict[str, Callable[[Path], Dataset]] = {
    "valid2.txt": sarcasm.read_hfm,
    "text/valid2.txt": sarcasm.read_hfm,
    "valid.json": sarcasm.read_mmsd2,
    "text_json_final/valid.json": sarcasm.read_mmsd2,
    memosen.WORKBOOK: memosen.read_memosen,
    "validation.csv": memosen.read_memosen,
    tumemo.RAW_LABELS_FILE: tumemo.read_raw_tumemo,
    tumemo.MGNNS_FILES: tumemo.read_mgnns_tumemo,
    f"all_anno_json/{tumemo.MGNNS_FILES}": tumemo.read_mgnns_tumemo,
}


def read_dataset(path: Path, split_folder: Path | None = None, reading: Reading = USUAL) -> Dataset:
    if split_folder and not (path / mvsa.LABELS_FILE).is_file():
        raise PostmoodError(f"--split is for MVSA, and {path} has no {mvsa.LABELS_FILE}")
    if not path.exists():
        raise PostmoodError(f"there is no file or folder {path}")
    dataset = (
        _read_published(path.resolve(), split_folder, reading) if path.is_dir() else read_labelled_file(path, reading)
    )
    if not dataset.examples:
        raise PostmoodError(f"{path} has no posts")
    return dataset


def _read_published(folder: Path, split_folder: Path | None, reading: Reading) -> Dataset:
    readers = {mvsa.LABELS_FILE: partial(mvsa.read_mvsa, split_folder=split_folder)} | _READERS
    for pattern, read in readers.items():
        if marker := next(folder.glob(pattern), None):
            if reading.columns.required and reading.columns != USUAL.columns:
                raise PostmoodError(f"{folder} is a published data set, whose columns cannot be chosen")
            try:
                dataset = read(marker.parent)
            except (ValueError, SyntaxError, LookupError, TypeError) as error:
                raise PostmoodError(f"the files in {marker.parent} are not as published: {error!r}") from error
            if not any(example.post.image for example in dataset.examples):
                log.warning("%s has no image folder, so its posts are texts alone.", folder)
            return dataset
    if files := sorted(folder.glob("*.csv")):
        return Dataset(folder.name, [example for file in files for example in _as_source(file, reading)])
    raise PostmoodError(f"{folder} is not MVSA, HFM, MMSD2.0, TumEmo or MemoSen, and holds no CSV files of posts")


def _as_source(file: Path, reading: Reading) -> Iterator[Example]:
    for example in read_labelled_file(file, reading).examples:
        yield replace(example, post=replace(example.post, id=f"{file.stem}/{example.post.id}"), source=file.stem)
