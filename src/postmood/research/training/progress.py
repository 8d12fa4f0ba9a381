"""Where a run has got to, and the file that lets it go on after a kill."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from postmood.core.storage import atomic_write

Weights = dict[str, Tensor]


@dataclass
class Progress:
    weights: Weights
    """The network's own tensors, as are the optimizer's below."""
    optimizer: torch.optim.Optimizer
    averaged: Weights
    best_weights: Weights
    step: int = 0
    loss_sums: dict[str, float] = field(default_factory=dict)
    epochs: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Any] = field(default_factory=dict)

    _NOTES = ("step", "loss_sums", "epochs", "best")
    _WEIGHT_SETS = ("weights", "averaged", "best_weights")

    def save(self, path: Path) -> None:
        sets = {name: getattr(self, name) for name in self._WEIGHT_SETS} | self.optimizer.state_dict()["state"]
        tensors = {
            f"{owner}/{name}": item.contiguous() for owner, items in sets.items() for name, item in items.items()
        }
        with atomic_write(path) as draft:
            save_file(tensors, draft, {name: json.dumps(getattr(self, name)) for name in self._NOTES})

    def restore(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            vars(self).update({name: json.loads(note) for name, note in file.metadata().items()})
        sets: dict[str, Weights] = defaultdict(dict)
        for key, tensor in load_file(path).items():
            owner, name = key.split("/")
            sets[owner][name] = tensor
        for owner in self._WEIGHT_SETS:
            copy_weights(getattr(self, owner), sets.pop(owner, {}))
        moments = {int(number): tensors for number, tensors in sets.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})


def cloned(weights: Weights) -> Weights:
    return {name: weight.clone() for name, weight in weights.items()}


def copy_weights(target: Weights, source: Weights) -> None:
    for name, weight in source.items():
        target[name].copy_(weight)
