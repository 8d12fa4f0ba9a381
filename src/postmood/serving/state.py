"""What `postmood serve` tells the engine, through a file in the served repository."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

_STATE_FILE = "state.json"


@dataclass(frozen=True)
class ServerState:
    live: str = ""
    """The suffix of the checkpoints that take posts."""
    candidate: str | None = None
    """The suffix of the checkpoints that are being tried before a swap."""
    stopping: bool = False

    @classmethod
    def load(cls, repository: Path) -> Self:
        try:
            return cls(**json.loads((repository / _STATE_FILE).read_bytes()))
        except FileNotFoundError:  # Nothing writes the file under a bare tritonserver.
            return cls()

    def save(self, repository: Path) -> None:
        draft = repository.with_name(_STATE_FILE)
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(repository / _STATE_FILE)
