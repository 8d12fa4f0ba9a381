"""The names of a repository's models and files."""

from contextlib import suppress
from pathlib import Path

from postmood.core.checkpoint import Manifest
from postmood.core.protocol import PIPELINE
from postmood.core.stages import OCR_STAGES, StageSpec

VERSION = "1"
ADMIT, PREPARE, OCR, CLASSIFY = "admit", "prepare", "ocr", "classify"
ORDER_FILE = "checkpoints.txt"
"""In `classify`, the checkpoints' names, in the order that routing tries them."""
LIVE_FILE = "live.txt"
"""In a served repository, the name of the pipeline that takes new posts; empty while the server stops."""


def stage_model_name(spec: StageSpec, manifest: Manifest) -> str:
    return spec.name if spec in OCR_STAGES else f"{manifest.name}_{spec.name}"


def live_pipeline(repository: Path) -> str:
    """Only `postmood serve` writes the file; under a plain tritonserver there is none."""
    with suppress(FileNotFoundError):
        return (repository / LIVE_FILE).read_text()
    return PIPELINE
