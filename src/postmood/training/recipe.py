"""Training settings. A recipe is a TOML file that overrides these, which are `base`'s."""

import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from postmood.errors import PostmoodError


@dataclass(frozen=True)
class Recipe:
    image_encoder: str = "timm/swin_tiny_patch4_window7_224.ms_in1k"
    text_encoder: str = "google-bert/bert-base-uncased"
    image_lora_rank: int = 0
    text_lora_rank: int = 8
    feature_width: int = 256
    text_length: int = 96
    epochs: int = 4
    batch_size: int = 32
    learning_rate: float = 3e-4
    lora_learning_rate: float = 5e-4
    weight_decay: float = 0.05
    dropout: float = 0.3
    seed: int = 0

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            settings = tomllib.loads(path.read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            raise PostmoodError(f"cannot read the recipe {path}: {error}") from error
        kinds = {field.name: type(field.default) for field in fields(cls)}
        for name, value in settings.items():
            if name not in kinds:
                raise PostmoodError(f"{path}: '{name}' is not a setting; those are {', '.join(kinds)}")
            if type(value) is not kinds[name] and (type(value), kinds[name]) != (int, float):
                raise PostmoodError(f"{path}: '{name}' must be of type {kinds[name].__name__}")
        return cls(**settings)

    def __post_init__(self) -> None:
        minimums = {"feature_width": 1, "text_length": 8, "epochs": 1, "batch_size": 1}
        for name, value in vars(self).items():
            if not isinstance(value, str) and value < minimums.get(name, 0):
                raise PostmoodError(f"the recipe's {name} must be at least {minimums.get(name, 0)}")
        if self.dropout >= 1 or self.text_length > 512:
            raise PostmoodError("the recipe's dropout must be below 1, and its text_length at most 512")
