"""A row is one view of a sample, as the network's inputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torchvision.transforms.v2 import RandAugment

from postmood.core.checkpoint import Manifest
from postmood.preprocess.prepare import View
from postmood.preprocess.tokens import Tokens
from postmood.research.datasets.samples import Sample, save_array

TokenIds = tuple[int, ...]
# Each copy of each image is kept in the cache, and encoded once more by a frozen encoder.
AUGMENTED_COPIES = 4


@dataclass(frozen=True)
class Row:
    sample: Sample
    view: View
    pixels_file: Path | None
    text: TokenIds
    ocr: TokenIds

    @property
    def label(self) -> str:
        return self.sample.label(self.view)

    def augmented(self, copy: int) -> "Row":
        """With its image after RandAugment, which is seeded by the image and the copy's number."""
        if self.pixels_file is None:
            return self
        file = self.pixels_file.with_stem(f"{self.pixels_file.stem}-augmented-{copy}")
        if not file.exists():
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(int(file.name[:12], 16) + copy)
                pixels = RandAugment()(torch.from_numpy(np.load(self.pixels_file)).permute(2, 0, 1))
            save_array(file, pixels.permute(1, 2, 0).contiguous().numpy())
        return replace(self, pixels_file=file)


Views = dict[View, Row]


def views_of(
    sample: Sample,
    manifest: Manifest,
    tokenize: Callable[..., Tokens],
    *,
    lone_modalities: bool,
    in_ocr_slot: bool = False,
) -> Views:
    """Those views in which the model has something to read. `in_ocr_slot` moves a lone text there."""
    rows = {}
    for view in View if lone_modalities else [View.POST]:
        if (post := sample.seen(view, manifest)) is None:
            continue
        if in_ocr_slot and not post.ocr_text:
            post = replace(post, text="", ocr_text=post.text)
        text, ocr = tokenize(post.text).windows[0], tokenize(post.ocr_text or "", is_ocr=True).windows[0]
        file = None if post.pixels is None else sample.pixels_file
        rows[view] = Row(sample, view, file, tuple(text.tolist()), tuple(ocr.tolist()))
    return rows
