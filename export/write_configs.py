"""Rewrite the committed configs and model.py files of model_repository/, which are for two cores."""

from pathlib import Path

from postmood.backends.targets import CPU
from postmood.core.checkpoint import DEFAULT_MODELS, find_checkpoints
from postmood.serving.configs import repository_files

REPOSITORY = Path(__file__).parents[1] / "model_repository"

if __name__ == "__main__":
    manifests = [checkpoint.manifest for checkpoint in find_checkpoints(DEFAULT_MODELS)]
    for path, text in repository_files(manifests, CPU, cores=2).items():
        (REPOSITORY / path).parent.mkdir(parents=True, exist_ok=True)
        (REPOSITORY / path).write_text(text)
