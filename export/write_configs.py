"""Rewrite the committed configs and model.py files of model_repository/, which are for two cores."""

from pathlib import Path

from postmood.checkpoint import DEFAULT_MODEL, Checkpoint
from postmood.export.configs import repository_files
from postmood.targets import CPU

REPOSITORY = Path(__file__).parents[1] / "model_repository"

if __name__ == "__main__":
    for path, text in repository_files(Checkpoint.find(DEFAULT_MODEL).manifest, CPU, cores=2).items():
        (REPOSITORY / path).parent.mkdir(parents=True, exist_ok=True)
        (REPOSITORY / path).write_text(text)
