"""A checkpoint on disk: `manifest.json`, and `weights.safetensors` with what training changed."""

import json
import re
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

from postmood.errors import PostmoodError
from postmood.storage import file_checksum

FORMAT_VERSION = 1
DEFAULT_MODEL = "base"
MANIFEST_FILE, WEIGHTS_FILE = "manifest.json", "weights.safetensors"
SHIPPED = Path(__file__).parent / "checkpoints"


def safe_name(text: str) -> str:
    """A checkpoint's name becomes part of Triton's model and folder names."""
    return re.sub(r"[^\w.-]", "_", text, flags=re.ASCII)


@dataclass(frozen=True)
class EncoderSource:
    """A public encoder, by hub name or folder, and the rank of its LoRA deltas (0 if it is frozen)."""

    name: str
    sha256: str
    lora_rank: int


@dataclass(frozen=True)
class Manifest:
    name: str
    labels: list[str]
    image_encoder: EncoderSource
    text_encoder: EncoderSource
    image_side: int
    image_patches: int
    text_length: int
    feature_width: int
    training: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        if self.name != safe_name(self.name):
            raise ValueError("a name may hold only letters, digits, '.', '_' and '-'")

    @property
    def sizes(self) -> dict[str, int]:
        """The stages' named dimensions; for tokens, the most."""
        return {
            "side": self.image_side,
            "patches": self.image_patches,
            "tokens": self.text_length,
            "features": self.feature_width,
            "labels": len(self.labels),
        }

    def save(self, folder: Path) -> None:
        (folder / MANIFEST_FILE).write_text(json.dumps(asdict(self), indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / MANIFEST_FILE
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] != FORMAT_VERSION:
                raise PostmoodError(
                    f"{folder} has checkpoint format {fields['format_version']}, and this postmood "
                    f"reads format {FORMAT_VERSION}; upgrade postmood"
                )
            encoders = {side: EncoderSource(**fields[side]) for side in ("image_encoder", "text_encoder")}
            return cls(**fields | encoders)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise PostmoodError(f"{path} is not a postmood manifest: {error!r}") from error


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    manifest: Manifest

    @classmethod
    def find(cls, name_or_folder: str | PathLike[str]) -> Self:
        """A shipped name wins; write `./base` for a folder of the same name."""
        shipped = sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST_FILE}"))
        folder = SHIPPED / name_or_folder if name_or_folder in shipped else Path(name_or_folder)
        if not all((folder / name).is_file() for name in (MANIFEST_FILE, WEIGHTS_FILE)):
            raise PostmoodError(
                f"there is no model '{name_or_folder}': name a shipped one ({', '.join(shipped)}) "
                f"or a folder with {MANIFEST_FILE} and {WEIGHTS_FILE}"
            )
        return cls(folder, Manifest.load(folder))

    @property
    def reference(self) -> str:
        """What `--model` takes to name it."""
        return self.folder.name if self.folder.parent == SHIPPED else str(self.folder.resolve())

    def checksums(self) -> list[str]:
        return [file_checksum(self.folder / name) for name in (MANIFEST_FILE, WEIGHTS_FILE)]
