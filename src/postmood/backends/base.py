"""What every target provides. A target imports its runtime only when it builds or loads a stage."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from postmood.core.stages import Shapes, Stage, StageSpec

if TYPE_CHECKING:
    from postmood.export.graphs.build import Exportable


@dataclass(frozen=True)
class Target(ABC):
    """A target holds only plain values, so it can be pickled, and its copy equals it."""

    name: str
    shapes: Shapes

    is_gpu: ClassVar[bool]
    triton_backend: ClassVar[str]
    """The backend that runs its stages under Triton. For `python`, each stage's model needs a model.py."""

    @abstractmethod
    def build_stage(self, source: "Exportable", folder: Path) -> None:
        """Write the stage's files into `folder`, and check them against `source`."""

    @abstractmethod
    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        """Load the files that `build_stage` wrote."""

    @abstractmethod
    def triton_config(self, spec: StageSpec, sizes: Mapping[str, int], cores: int) -> dict[str, Any]:
        """The fields of the stage's Triton config that depend on the target. Its `parameters` are plain values."""

    def stages_in(self, bundle: Path, threads: int = 1) -> Callable[[StageSpec], Stage]:
        return lambda spec: self.load_stage(bundle / spec.name, spec, threads)

    def check_available(self) -> None:  # noqa: B027
        """Raise if this machine cannot run the target."""

    def platform(self) -> dict[str, str]:
        """Whatever of this machine a built stage is tied to."""
        return {}
