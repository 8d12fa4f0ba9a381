"""Finding a public encoder's files, by hub name or folder."""

from functools import cache
from pathlib import Path

from huggingface_hub import snapshot_download

from postmood.core.checkpoint import EncoderSource
from postmood.core.errors import PostmoodError
from postmood.core.storage import file_checksum

ENCODER_WEIGHTS = "model.safetensors"
_FILES = [ENCODER_WEIGHTS, "*config.json", "tokenizer*", "special_tokens_map.json", "vocab.*", "merges.txt"]


@cache
def encoder_folder(name: str, revision: str | None = None) -> Path:
    try:
        folder = Path(
            name if Path(name).is_dir() else snapshot_download(name, revision=revision, allow_patterns=_FILES)
        )
    except Exception as error:  # The hub's client passes on its HTTP library's errors, which share no other base.
        raise PostmoodError(f"the encoder {name} is not a folder, and the hub did not supply it: {error}") from error
    if not (folder / ENCODER_WEIGHTS).is_file():
        raise PostmoodError(f"the encoder {name} has no {ENCODER_WEIGHTS}")
    return folder


def describe_encoder(name: str) -> EncoderSource:
    folder = encoder_folder(name)
    checksum = file_checksum(folder / ENCODER_WEIGHTS)
    if Path(name).is_dir():
        return EncoderSource(str(folder.resolve()), checksum)
    return EncoderSource(name, checksum, revision=folder.name)  # The hub's cache names a snapshot by its commit.


def verified_folder(source: EncoderSource) -> Path:
    folder = encoder_folder(source.name, source.revision)
    if file_checksum(folder / ENCODER_WEIGHTS) != source.sha256:
        raise PostmoodError(f"the weights of {source.name} are not those that this checkpoint was trained on")
    return folder
