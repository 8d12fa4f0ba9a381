"""Built stages in the cache: a folder for each stage, beside the files that their callers read."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from postmood.core.checkpoint import Checkpoint
from postmood.core.errors import needs_extra
from postmood.core.storage import cached_folder, file_checksum, key_of
from postmood.export.ocr_weights import ocr_models_checksums, ocr_models_folder

if TYPE_CHECKING:
    from postmood.export.graphs.build import Exportable

# The code that makes a graph is one of its inputs: a changed builder never meets an old graph.
_BUILDER_SOURCES = ("core/stages.py", "export/graphs/*.py", "backends/*.py")
_NETWORK_SOURCES = ("network/**/*.py",)

log = logging.getLogger(__name__)


class Builder(Protocol):
    """The part of a target that building needs."""

    @property
    def name(self) -> str: ...

    def platform(self) -> dict[str, str]: ...

    def build_stage(self, source: "Exportable", folder: Path) -> None: ...


def ocr_bundle(target: Builder) -> Path:
    with needs_extra("local"):
        models = ocr_models_folder()

    def build(folder: Path) -> None:
        from postmood.export.graphs.build import build_ocr

        build_ocr(models, target.build_stage, folder)

    return _cached_bundle("OCR", target, ocr_models_checksums(models) + source_checksums(_BUILDER_SOURCES), build)


def checkpoint_bundle(checkpoint: Checkpoint, target: Builder) -> Path:
    def build(folder: Path) -> None:
        from postmood.export.graphs.build import build_checkpoint

        build_checkpoint(checkpoint, target.build_stage, folder)

    inputs = checkpoint.checksums() + source_checksums(_BUILDER_SOURCES + _NETWORK_SOURCES)
    return _cached_bundle("checkpoint", target, inputs, build)


def source_checksums(patterns: tuple[str, ...]) -> list[str]:
    return [file_checksum(path) for pattern in patterns for path in sorted(Path(__file__).parents[1].glob(pattern))]


def _cached_bundle(kind: str, target: Builder, checksums: list[str], build: Callable[[Path], None]) -> Path:
    def announce_and_build(folder: Path) -> None:
        # A warning, so that a program which has not set up logging also sees why it waits.
        log.warning("First use: building the %s graphs for %s. They are cached for later runs.", kind, target.name)
        build(folder)

    with needs_extra("local"):
        return cached_folder(
            f"graphs/{kind.lower()}-{target.name}-{key_of(checksums, target.platform())}", announce_and_build
        )
