"""Where an engine gets its neural stages, and the files that go with them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from postmood.backends.base import Target
from postmood.core.checkpoint import Checkpoint
from postmood.core.stages import Shapes, Stage, StageSpec
from postmood.export.bundles import checkpoint_bundle, ocr_bundle


class Stages(Protocol):
    shapes: Shapes

    def bundle(self, number: int | None) -> Path:
        """The folder of the engine's model with this number, or with None that of OCR."""

    def stage(self, bundle: Path, spec: StageSpec) -> Stage: ...


class LocalStages:
    """The cache's graphs, loaded in this process."""

    def __init__(self, checkpoints: Sequence[Checkpoint], target: Target, threads: int = 1) -> None:
        self._checkpoints, self._target, self._threads = checkpoints, target, threads
        self.shapes = target.shapes

    def bundle(self, number: int | None) -> Path:
        if number is None:
            return ocr_bundle(self._target)
        return checkpoint_bundle(self._checkpoints[number], self._target)

    def stage(self, bundle: Path, spec: StageSpec) -> Stage:
        return self._target.stages_in(bundle, self._threads)(spec)
