"""Give encoder folders seeded random weights, for timing on a machine that cannot download the real ones."""

import argparse
import json
from pathlib import Path

import timm
import torch
import transformers
from safetensors.torch import save_file

from postmood.network.sources import ENCODER_WEIGHTS


def add_random_weights(folder: Path) -> None:
    """`folder` has the encoder's config.json, and its tokenizer or preprocessor files."""
    if (folder / ENCODER_WEIGHTS).exists():
        raise SystemExit(f"{folder} already has weights")
    torch.manual_seed(0)
    if "architecture" in json.loads((folder / "config.json").read_bytes()):
        save_file(timm.create_model(f"local-dir:{folder}").state_dict(), folder / ENCODER_WEIGHTS)
    else:
        transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(folder)).save_pretrained(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    for named in parser.parse_args().folders:
        add_random_weights(named)
