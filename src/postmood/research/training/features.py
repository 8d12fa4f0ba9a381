"""A frozen backbone's output for each input, computed once and then streamed from disk."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from postmood.core.parallel import chunked
from postmood.core.stages import StageSpec
from postmood.core.storage import cache_folder, key_of
from postmood.network.model import Network
from postmood.research.datasets.samples import save_array

Backbone = Callable[[Sequence[Any]], list[Tensor]]


class FrozenFeatures:
    """Inputs are named by keys that determine them: an image's cache folder and file, or a text's token ids."""

    def __init__(self, network: Network, spec: StageSpec, backbone: Backbone, batch_size: int) -> None:
        # An earlier training may have changed the backbone, though this one does not.
        changes = hashlib.sha256()
        for name, weight in network.own_weights().items():
            if name.startswith(f"{spec.name}.backbone."):
                changes.update(weight.float().cpu().numpy().tobytes())
        source = replace(network.manifest.encoders[spec], name="")
        self._folder = cache_folder() / "training" / f"features-{key_of(version('postmood'), source, changes.digest())}"
        self._backbone, self._batch_size, self._name = backbone, batch_size, spec.name

    def fill(self, keys: Sequence[Any]) -> None:
        """Ahead of training, and in the order given, so that like lengths can share batches."""
        missing = self._missing(keys)
        with tqdm(desc=f"Caching the {self._name}'s features", total=len(missing), disable=not missing or None) as bar:
            for batch in chunked(missing.items(), self._batch_size):
                self._compute(dict(batch))
                bar.update(len(batch))

    def __call__(self, keys: Sequence[Any]) -> list[Tensor]:
        if missing := self._missing(keys):
            self._compute(missing)
        return [torch.from_numpy(np.load(self._file(key))).float() for key in keys]

    def _missing(self, keys: Sequence[Any]) -> dict[Path, Any]:
        return {file: key for key in keys if not (file := self._file(key)).exists()}

    def _file(self, key: Any) -> Path:
        return self._folder / f"{key_of(key.parts[-2:] if isinstance(key, Path) else key)}.npy"

    @torch.no_grad()
    def _compute(self, keys: Mapping[Path, Any]) -> None:
        for file, features in zip(keys, self._backbone(list(keys.values())), strict=True):
            save_array(file, features.cpu().half().numpy())
