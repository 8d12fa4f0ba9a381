"""A checkpoint on disk: `manifest.json`, and `weights.safetensors` with what training changed."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from postmood.core.errors import PostmoodError
from postmood.core.lexicon import LEXICON_FILE
from postmood.core.ocr_settings import OCR_SETTINGS, STANDARD
from postmood.core.stages import CODE_HEAD, IMAGE_ENCODER, TEXT_ENCODER, StageSpec
from postmood.core.storage import file_checksum

FORMAT_VERSION = 2
DEFAULT_MODEL = "base"
DEFAULT_MODELS = (DEFAULT_MODEL,)
MANIFEST_FILE, WEIGHTS_FILE, SEEN_FILE = "manifest.json", "weights.safetensors", "seen.npy"
TOKENIZER_FILE = "tokenizer.json"
SHIPPED = Path(__file__).parents[1] / "checkpoints"
CODE_HEADS = ("code", "judged", "completion", "decomposition", "att")
CONCAT_HEADS = ("concat", "cnn", "bilstm")
HEADS = (*CODE_HEADS, *CONCAT_HEADS, "clmlf")


def safe_name(text: str) -> str:
    """A checkpoint's name becomes part of Triton's model and folder names."""
    return re.sub(r"[^\w.-]", "_", text, flags=re.ASCII)


@dataclass(frozen=True)
class EncoderSource:
    """A public encoder, by hub name or folder, and what the checkpoint changes in it."""

    name: str
    sha256: str
    lora_rank: int = 0
    fully_tuned: bool = False
    layers: int | None = None
    """A text encoder is cut to this many."""
    pooled: bool = False
    """An image encoder gives its own summary of the image, as the only patch."""
    revision: str | None = None
    """The hub's commit; None for a folder, and in format 1."""


@dataclass(frozen=True)
class Manifest:
    name: str
    labels: list[str]
    image_encoder: EncoderSource | None
    text_encoder: EncoderSource | None
    image_side: int
    image_patches: int
    text_length: int
    feature_width: int
    head: str = "code"
    reads_text: bool = True
    reads_ocr: bool = True
    ocr_setting: str = STANDARD
    ocr_token: bool = True
    """Whether OCR text starts with the paper's `<ocr>` token."""
    has_lexicon: bool = False
    scripts: list[str] | None = None
    """Of the texts that it was trained on; None if it takes any."""
    main_script: str | None = None
    """That of most of its training posts. Of several models, this one gets the posts in that script."""
    training: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        if self.name != safe_name(self.name):
            raise ValueError("a name may hold only letters, digits, '.', '_' and '-'")
        if self.head not in HEADS:
            raise ValueError(f"the head '{self.head}' is not one of {', '.join(HEADS)}")
        if self.ocr_setting not in OCR_SETTINGS:
            raise ValueError(f"the OCR setting '{self.ocr_setting}' is not one of {', '.join(OCR_SETTINGS)}")

    def reads_script(self, script: str | None) -> bool:
        return script is None or self.scripts is None or script in self.scripts

    def are_opposite(self, first: str, second: str) -> bool:
        """Whether the two labels are the ends of a scale, as positive and negative are."""
        return self.training.get("ordered_labels", False) and {first, second} == {self.labels[0], self.labels[-1]}

    @property
    def encoders(self) -> dict[StageSpec, EncoderSource]:
        sources = {IMAGE_ENCODER: self.image_encoder, TEXT_ENCODER: self.text_encoder}
        return {spec: source for spec, source in sources.items() if source}

    @property
    def stages(self) -> tuple[StageSpec, ...]:
        return (*self.encoders, CODE_HEAD)

    @property
    def decomposes(self) -> bool:
        return self.head in ("code", "judged", "decomposition")

    @property
    def representation_width(self) -> int:
        """Of the vector that the classifier reads."""
        return self.feature_width * (len(self.encoders) if self.head in CONCAT_HEADS else 1 + self.decomposes)

    @property
    def sizes(self) -> dict[str, int]:
        """The stages' named dimensions; for tokens, the most."""
        return {
            "side": self.image_side,
            "patches": self.image_patches,
            "tokens": self.text_length,
            "features": self.feature_width,
            "representation": self.representation_width,
            "labels": len(self.labels),
        }

    def save(self, folder: Path) -> None:
        (folder / MANIFEST_FILE).write_text(json.dumps(asdict(self), indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / MANIFEST_FILE
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] not in range(1, FORMAT_VERSION + 1):
                raise PostmoodError(
                    f"{folder} has checkpoint format {fields['format_version']}, and this postmood "
                    f"reads formats up to {FORMAT_VERSION}; upgrade postmood"
                )
            sides = ("image_encoder", "text_encoder")
            encoders = {side: EncoderSource(**fields[side]) for side in sides if fields[side]}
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
        manifest = Manifest.load(folder)
        if manifest.has_lexicon and not (folder / LEXICON_FILE).is_file():
            raise PostmoodError(f"{folder} lacks its {LEXICON_FILE}; copy a checkpoint's whole folder")
        return cls(folder, manifest)

    @property
    def reference(self) -> str:
        """What `--model` takes to name it."""
        return self.folder.name if self.folder.parent == SHIPPED else str(self.folder.resolve())

    def seen(self) -> set[int]:
        """The fingerprints of the texts and images that it was trained or validated on."""
        path = self.folder / SEEN_FILE
        return set(np.load(path).tolist()) if path.exists() else set()

    def checksums(self) -> list[str]:
        names = [MANIFEST_FILE, WEIGHTS_FILE, *[LEXICON_FILE] * self.manifest.has_lexicon]
        return [file_checksum(self.folder / name) for name in names]


Models = str | PathLike[str] | Sequence[str | PathLike[str]]


def find_checkpoints(models: Models) -> list[Checkpoint]:
    checkpoints = [Checkpoint.find(model) for model in ([models] if isinstance(models, str | PathLike) else models)]
    manifests = [checkpoint.manifest for checkpoint in checkpoints]
    if len({one.name for one in manifests}) < len(manifests) or len({len(one.labels) for one in manifests}) != 1:
        raise PostmoodError("models that work together need different names, and equally many labels")
    return checkpoints
