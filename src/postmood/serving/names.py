"""The names of a repository's models and files."""

from pathlib import Path

from postmood.core.checkpoint import Manifest
from postmood.core.protocol import ENGINE
from postmood.core.stages import OCR_STAGES, StageSpec

VERSION = "1"
CONFIG_FILE = "config.pbtxt"
OCR_FOLDER, CHECKPOINTS_FOLDER = Path(ENGINE, VERSION, "ocr"), Path(ENGINE, VERSION, "checkpoints")
"""These hold what the engine reads besides the stages' graphs, such as alphabets, manifests and tokenizers."""
ORDER_FILE = "order.txt"
"""It lists the checkpoints' names, in the order that routing tries them."""


def stage_model_name(spec: StageSpec, manifest: Manifest, suffix: str = "") -> str:
    """Every checkpoint shares the OCR stages. A checkpoint that is swapped in gets a suffix, such as `_2`."""
    return spec.name if spec in OCR_STAGES else f"{manifest.name}_{spec.name}{suffix}"


def checkpoints_folder(repository: Path, suffix: str = "") -> Path:
    """Swapped checkpoints lie beside the repository, since Triton reloads a model whose folder changes."""
    return repository.with_name(f"checkpoints{suffix}") if suffix else repository / CHECKPOINTS_FOLDER


def manifests_in(folder: Path) -> list[Manifest]:
    return [Manifest.load(folder / name) for name in (folder / ORDER_FILE).read_text().split()]
