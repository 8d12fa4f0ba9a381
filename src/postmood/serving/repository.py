"""Assembling a Triton model repository that can be moved and served offline."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from postmood.backends.targets import Target
from postmood.core.checkpoint import Checkpoint
from postmood.core.errors import PostmoodError
from postmood.core.protocol import ENSEMBLE, EXPLAINER
from postmood.core.stages import STAGES
from postmood.core.storage import atomic_write, file_checksum
from postmood.export.bundles import checkpoint_bundle, ocr_bundle
from postmood.serving.configs import repository_files
from postmood.serving.names import CHECKPOINTS_FOLDER, OCR_FOLDER, VERSION, stage_model_name
from postmood.serving.record import RECORD_FILE, ExportRecord


def export_repository(checkpoints: Sequence[Checkpoint], target: Target, output: Path, cores: int) -> None:
    """Publish the repository whole or not at all. It replaces only what an export wrote, unchanged since."""
    texts = repository_files([checkpoint.manifest for checkpoint in checkpoints], target, cores)
    _refuse_to_lose_files(output, texts)
    # Each bundle comes with the folder for its files that are no stage, which the engine reads.
    bundles = [(ocr_bundle(target), OCR_FOLDER, checkpoints[0].manifest)] + [
        (checkpoint_bundle(one, target), CHECKPOINTS_FOLDER / one.manifest.name, one.manifest) for one in checkpoints
    ]
    with atomic_write(output) as draft:
        for ensemble in (ENSEMBLE, EXPLAINER):
            (draft / ensemble / VERSION).mkdir(parents=True)
        for path, text in texts.items():
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            (draft / path).write_text(text)
        for bundle, caller, manifest in bundles:
            (draft / caller).mkdir(exist_ok=True)
            for item in bundle.iterdir():
                if item.name in STAGES:
                    model = stage_model_name(STAGES[item.name], manifest)
                    shutil.copytree(item, draft / model / VERSION, dirs_exist_ok=True)
                else:
                    shutil.copy(item, draft / caller)
        checksums = {path.as_posix(): file_checksum(draft / path) for path in _files_in(draft)}
        ExportRecord([one.reference for one in checkpoints], target.name, target.platform(), checksums).save(draft)


def _files_in(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "__pycache__")
    return sorted(path.relative_to(folder) for path in paths if path != folder / RECORD_FILE)


def _refuse_to_lose_files(output: Path, texts: dict[Path, str]) -> None:
    if output.is_file():
        raise PostmoodError(f"{output} is a file; name a folder")
    exported = ExportRecord.load(output).files if (output / RECORD_FILE).exists() else {}
    for path in _files_in(output):
        will_stay_the_same = path in texts and (output / path).read_bytes() == texts[path].encode()
        if not will_stay_the_same and exported.get(path.as_posix()) != file_checksum(output / path):
            raise PostmoodError(
                f"exporting would lose {output / path}, which is not as an export left it; "
                "move that file away or name another folder"
            )
