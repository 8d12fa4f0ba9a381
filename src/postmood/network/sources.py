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
def encoder_folder(name: str) -> Path:
    try:
        folder = Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=_FILES))
    except (OSError, ValueError) as error:
        raise PostmoodError(f"the encoder {name} is not a folder, and the hub did not supply it: {error}") from error
    if not (folder / ENCODER_WEIGHTS).is_file():
        raise PostmoodError(f"the encoder {name} has no {ENCODER_WEIGHTS}")
    return folder


def describe_encoder(name: str) -> EncoderSource:
    checksum = file_checksum(encoder_folder(name) / ENCODER_WEIGHTS)
    return EncoderSource(str(Path(name).resolve()) if Path(name).is_dir() else name, checksum)


def verified_folder(source: EncoderSource) -> Path:
    folder = encoder_folder(source.name)
    if file_checksum(folder / ENCODER_WEIGHTS) != source.sha256:
        raise PostmoodError(f"the weights of {source.name} are not those that this checkpoint was trained on")
    return folder
