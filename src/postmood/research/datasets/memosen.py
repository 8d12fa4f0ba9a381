"""MemoSen (Hossain, Sharif and Hoque 2022): as published, or as a CSV file for each split."""

from collections.abc import Iterable
from pathlib import Path

from postmood.core.posts import Post
from postmood.files.names import Record, key_of_name
from postmood.files.tables import delimited_records, workbook_records
from postmood.research.datasets.examples import SENTIMENTS, SPLITS, Dataset, Example

WORKBOOK = "multi-sent.xlsx"
_CAPTION = "captions"


def read_memosen(folder: Path) -> Dataset:
    images = folder / "Memes" if (folder / "Memes").is_dir() else None
    tables: dict[str | None, Iterable[Record | Exception]]
    if (folder / WORKBOOK).exists():
        tables = {None: workbook_records(folder / WORKBOOK, {_CAPTION})}
    else:
        tables = {split: delimited_records(folder / f"{split}.csv", "utf-8-sig", {_CAPTION}) for split in SPLITS}
    examples = [_example(row, images, split) for split, rows in tables.items() for row in rows]
    return Dataset("MemoSen", examples, SENTIMENTS, test_share=0.2)


def _example(row: Record | Exception, images: Path | None, split: str | None) -> Example:
    if isinstance(row, Exception):
        raise ValueError(row)
    row = {key_of_name(name): cell for name, cell in row.items()}
    # A caption is the text inside the meme. The file's name gives the label away, so it is only the id.
    caption = "" if row[_CAPTION].strip().lower() == "no caption" else row[_CAPTION]
    post = Post(id=row["imagename"], image=images and images / row["imagename"], ocr_text=caption)
    return Example(post, row["labelsentiment"].strip().lower(), split=split)
