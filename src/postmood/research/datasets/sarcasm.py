"""HFM (Cai et al. 2019) and its corrected form, MMSD2.0 (Qin et al. 2023)."""

import ast
import json
from pathlib import Path

from postmood.core.posts import Post
from postmood.research.datasets.examples import TEST, TRAIN, VALIDATION, Dataset, Example

LABELS = ["not sarcastic", "sarcastic"]
HFM_FILES = {TRAIN: "train.txt", VALIDATION: "valid2.txt", TEST: "test2.txt"}
MMSD2_FILES = {TRAIN: "train.json", VALIDATION: "valid.json", TEST: "test.json"}
# Its authors drop the posts with these tokens, most of which give the label away.
_HFM_DROPPED = {"exgag", "sarcasm", "sarcastic", "reposting", "<url>", "irony", "ironic"}
_HFM_DROPPED |= {"joke", "jokes", "humour", "humor"}


def read_hfm(texts: Path) -> Dataset:
    rows = [
        (fields[0], fields[1], fields[-1], split)
        for split, name in HFM_FILES.items()
        for fields in map(ast.literal_eval, filter(str.strip, (texts / name).read_text("utf-8-sig").split("\n")))
        if _HFM_DROPPED.isdisjoint(fields[1].split())
    ]
    return _dataset("HFM", texts, rows)


def read_mmsd2(texts: Path) -> Dataset:
    rows = [
        (str(row["image_id"]), row["text"], row["label"], split)
        for split, name in MMSD2_FILES.items()
        for row in json.loads((texts / name).read_bytes())
    ]
    return _dataset("MMSD2.0", texts, rows)


def _dataset(name: str, texts: Path, rows: list[tuple[str, str, int, str]]) -> Dataset:
    images = next((path for folder in (texts, texts.parent) if (path := folder / "dataset_image").is_dir()), None)
    examples = [
        Example(Post(id=post_id, image=images and images / f"{post_id}.jpg", text=text), LABELS[label], split=split)
        for post_id, text, label, split in rows
    ]
    return Dataset(name, examples, LABELS)
