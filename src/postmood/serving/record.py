"""`export.json`: what a repository holds, and what it was built for."""

import json
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from postmood.backends.targets import find_target
from postmood.core.errors import PostmoodError

RECORD_FILE = "export.json"
LAYOUT_VERSION = 2


@dataclass(frozen=True)
class ExportRecord:
    models: list[str]
    target: str
    platform: dict[str, str]
    files: dict[str, str]
    """Each file's checksum."""
    layout_version: int = LAYOUT_VERSION

    def save(self, repository: Path) -> None:
        (repository / RECORD_FILE).write_text(json.dumps(asdict(self), indent=2) + "\n")

    @classmethod
    def load(cls, repository: Path) -> Self:
        try:
            return cls(**{"layout_version": 1} | json.loads((repository / RECORD_FILE).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            command = shlex.join(["postmood", "export", "-o", str(repository)])
            raise PostmoodError(f"{repository} has no {RECORD_FILE}, so it is not exported; run: {command}") from error

    def check_servable(self, repository: Path) -> None:
        models = (word for model in self.models for word in ("--model", model))
        rebuild = shlex.join(["postmood", "export", *models, "--target", self.target, "-o", str(repository)])
        if self.layout_version != LAYOUT_VERSION:
            raise PostmoodError(f"{repository} was exported by another version of postmood. Rebuild it: {rebuild}")
        try:
            here = str(find_target(self.target).platform())
        except PostmoodError as error:
            here = f"none ({error})"
        if here != str(self.platform):
            raise PostmoodError(
                f"the engines in {repository} were built for {self.platform}, and this machine has {here}. "
                f"Rebuild them where they will run: {rebuild}"
            )
