"""The name that version 0.1 gave a job, so that a partial file which it left can be finished."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from postmood.core.checkpoint import Checkpoint
from postmood.core.errors import PostError
from postmood.core.posts import Failure
from postmood.core.storage import key_of
from postmood.files.names import Record

_DEFAULT_MODELS = ("base", "bengali")
# Of the checkpoints that it shipped, which have since been replaced.
_CHECKSUMS = {
    "base": [
        "4d33018eef5ade14db1f2dfaef4c168a830562d8ed2491bf572dd801b20da6e0",
        "4a70489f27b0e11b1d285305cd1291ba5ea6543259bee354cf9127b4ebd40504",
    ],
    "bengali": [
        "548da16e9fc4b797e08398dfd72bf8c61babb635dc6d02353329ad1c5d62f4c6",
        "39fa26794f60d6212a4a473a6a91ff6f0379cbde5d0968b9a7e8f543aedb0dc6",
        "6c4b07201e69c3982de4beea99f5687649cb3a4eabdccd22fa1eb8b933fc43af",
    ],
    "fast": [
        "da7651a256ced13550b36170cf314d4c5dd1fa4b0c61b62836b35f24b1c6ff68",
        "551a3550102b8a264fa0d416be02a0f3226877090952a51a4f74ec1f8dbfb4c8",
        "499bfaf8fc3ddcceb8a45170212823d6f9752592ad40f931111790f919c29b85",
    ],
    "large": [
        "e3e73dcb24e7f1793fe61e90b044949f829292335afbc20ae3a8aa2493355218",
        "54fec7235abb622d6b4527588a4ac1a4670c4b61d71e2bff78d8200c60f52b7b",
    ],
}
_CONTENT = ("image", "ocr_text", "text")


def earlier_job(
    records: Iterable[Record | PostError], folder: Path, models: Sequence[str] | None, target: str, server: str | None
) -> str:
    content = ""
    for number, record in enumerate(records, 1):
        content = key_of(content, _identity(record, number, folder))
    checksums = (_CHECKSUMS.get(name) or Checkpoint.find(name).checksums() for name in models or _DEFAULT_MODELS)
    return key_of(content, server or [target, *checksums])


def _identity(record: Record | PostError, number: int, folder: Path) -> object:
    """The post as that version read it: from four columns only, with no marks for missing values."""
    if isinstance(record, PostError):
        return Failure(number, str(record))
    cells = {"_".join(name.lower().replace("-", " ").split()): cell for name, cell in record.items()}
    if cells.keys().isdisjoint(_CONTENT):
        return Failure(number, f"line {number} has none of the columns {', '.join(_CONTENT)}")
    post_id = number if cells.get("id") in (None, "") else cells["id"]
    for name in _CONTENT:
        if not isinstance(cells.get(name), str | None):
            return Failure(post_id, f"{name} must be a string, not {json.dumps(cells[name], default=str)[:40]}")
    text, ocr_text = cells.get("text"), cells["ocr_text"] if (cells.get("ocr_text") or "").strip() else None
    if image := (cells.get("image") or "").strip():
        return post_id, os.path.abspath(folder / image), text, ocr_text  # noqa: PTH100 (it did not resolve links)
    return f"Post(id={post_id!r}, image=None, text={text!r}, ocr_text={ocr_text!r})"
