"""The cache folder, checksums, and writing things whole or not at all."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from postmood.core.errors import PostmoodError


def cache_folder() -> Path:
    return Path(os.environ.get("POSTMOOD_CACHE") or user_cache_path("postmood")).absolute()


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:24]


def is_taken(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


@contextmanager
def atomic_write(target: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a path to make a file or folder at; it becomes `target` only if the block succeeds."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.partial-") as scratch:
        draft = Path(scratch, "new", target.name)
        draft.parent.mkdir()
        yield draft
        if not overwrite and is_taken(target):  # by another run, while this one worked
            kept = draft.rename(Path(tempfile.mkdtemp(dir=target.parent, prefix=f"{target.name}-"), target.name))
            raise PostmoodError(f"{target} appeared meanwhile and was left alone; this run's output is {kept}")
        if draft.is_dir() and target.is_dir():
            target.rename(Path(scratch, "old"))
        draft.replace(target)


def cached_folder(name: str, build: Callable[[Path], None]) -> Path:
    """The cache's folder `name`, built once even when several processes ask together."""
    folder = cache_folder() / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                for left_by_a_killed_build in folder.parent.glob(f".{folder.name}.partial-*"):
                    shutil.rmtree(left_by_a_killed_build)
                with atomic_write(folder) as draft:
                    draft.mkdir()
                    build(draft)
    return folder
