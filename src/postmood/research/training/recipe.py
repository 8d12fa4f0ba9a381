"""Training settings. A recipe is a TOML file that overrides some of these defaults."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from postmood.core.checkpoint import HEADS
from postmood.core.errors import PostmoodError
from postmood.core.ocr_settings import OCR_SETTINGS, STANDARD

SHIPPED_RECIPES = Path(__file__).parents[1] / "recipes"
FROZEN, LORA, FULL = TUNINGS = ("frozen", "lora", "full")
_CHOICES = {"head": HEADS, "ocr_setting": tuple(OCR_SETTINGS), "image_tuning": TUNINGS, "text_tuning": TUNINGS}
_RANGES = {
    "text_layers": (-1, 1000),
    "feature_width": (8, 8192),
    "text_length": (8, 512),
    "lora_rank": (1, 1024),
    "epochs": (1, 100_000),
    "batch_size": (1, 100_000),
    "validation_posts": (1, 100_000_000),
    "dropout": (0, 0.95),
    "adam_beta2": (0, 0.999999),
    "balance": (0, 1),
    "lone_balance": (0, 1),
    "teacher_share": (0, 1),
}


@dataclass(frozen=True)
class Recipe:
    """docs/recipes.md says what each setting means."""

    image_encoder: str = "timm/swin_tiny_patch4_window7_224.ms_in1k"
    text_encoder: str = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
    image_pooled: bool = False
    text_layers: int = -1
    head: str = "judged"
    reads_image: bool = True
    reads_text: bool = True
    reads_ocr: bool = True
    ocr_setting: str = STANDARD
    ocr_token: bool = False
    feature_width: int = 192
    text_length: int = 96

    image_tuning: str = FROZEN
    text_tuning: str = LORA
    lora_rank: int = 8
    keep_text_judge: bool = False

    epochs: int = 3
    batch_size: int = 32
    learning_rate: float = 3e-4
    classifier_learning_rate: float = 3e-4
    fusion_learning_rate: float = 1e-2
    lora_learning_rate: float = 5e-4
    image_learning_rate: float = 5e-5
    text_learning_rate: float = 2e-5
    warm_up: float = 0.1
    weight_decay: float = 0.05
    adam_beta2: float = 0.999
    adam_epsilon: float = 1e-8
    dropout: float = 0.3
    averaged_epochs: float = 0.5
    seed: int = 0

    contrastive: bool = True
    lone_modalities: bool = True
    either_slot: bool = False
    lexicon: bool = False
    balance: float = 0.3
    lone_balance: float = 1.0
    extra_share: float = 0.5
    teacher_share: float = 0.5
    draws: dict[str, int] = field(default_factory=dict)
    validation_posts: int = 1000

    @classmethod
    def layered(cls, layers: Sequence[str], start: Mapping[str, Any] | None = None) -> Self:
        """Each layer is a shipped recipe's name, a TOML file or `setting=value`. Later ones win."""
        settings = dict(start or {})
        for layer in layers:
            settings |= _checked(_read_layer(layer), layer)
        return cls(**settings)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least, most = _RANGES.get(name, (0, float("inf")))
            if isinstance(value, int | float) and not least <= value <= most:
                limit = f" and at most {most}" if name in _RANGES else ""
                raise PostmoodError(f"the recipe's {name} must be at least {least}{limit}")
            if value not in _CHOICES.get(name, [value]):
                raise PostmoodError(f"the recipe's {name} must be one of {', '.join(_CHOICES[name])}")
        if not all(type(count) is int and count >= 0 for count in self.draws.values()):
            raise PostmoodError("each of the recipe's draws must be a number of posts")
        has_words = self.reads_text or self.reads_ocr
        needs = {
            "concat": self.reads_image or has_words,
            "cnn": has_words,
            "bilstm": has_words,
        } | dict.fromkeys(("judged", "code", "completion"), self.reads_image and self.reads_text and self.reads_ocr)
        if self.keep_text_judge and (self.head, self.text_tuning) != ("judged", FROZEN):
            raise PostmoodError("keep_text_judge needs the head 'judged' and a frozen text encoder")
        if self.lexicon and not has_words:
            raise PostmoodError("a lexicon needs words, which the recipe's reads_ settings turn off")
        if not needs.get(self.head, self.reads_image and has_words):
            raise PostmoodError(f"the head '{self.head}' needs an input that the recipe's reads_ settings turn off")


def shipped_recipes() -> list[str]:
    return sorted(path.stem for path in SHIPPED_RECIPES.glob("*.toml"))


def _read_layer(layer: str) -> dict[str, Any]:
    path = SHIPPED_RECIPES / f"{layer}.toml" if layer in shipped_recipes() else Path(layer)
    name, equals, value = layer.partition("=")
    try:
        if equals and not path.is_file():
            return {name: value} if isinstance(getattr(Recipe, name, ""), str) else tomllib.loads(layer)
        return tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError as error:
        raise PostmoodError(
            f"there is no recipe '{layer}': name a TOML file, or one of {', '.join(shipped_recipes())}"
        ) from error
    except (OSError, ValueError) as error:
        raise PostmoodError(f"cannot read the recipe {layer}: {error}") from error


def _checked(settings: dict[str, Any], layer: str) -> dict[str, Any]:
    kinds = {name: type(default) for name, default in vars(Recipe()).items()}
    for name, value in settings.items():
        if name not in kinds:
            raise PostmoodError(f"{layer}: '{name}' is not a setting; those are {', '.join(kinds)}")
        if type(value) is not kinds[name] and (type(value), kinds[name]) != (int, float):
            raise PostmoodError(f"{layer}: '{name}' must be of type {kinds[name].__name__}")
    return settings
