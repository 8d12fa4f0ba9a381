"""The `describe` model: what a client needs to call the live stage models itself, as explanations do."""

import json
from dataclasses import asdict, replace

from postmood.core.checkpoint import MANIFEST_FILE, Manifest
from postmood.core.errors import PostError
from postmood.core.protocol import CONTENT, FILE, PIPELINE, bytes_column
from postmood.core.stages import Arrays
from postmood.serving.models.backend import BatchedModel
from postmood.serving.names import CLASSIFY, OCR, ORDER_FILE, VERSION, live_pipeline


class DescribeModel(BatchedModel):
    """An empty name gets the index. Of the repository, only the two steps' own data files are given out."""

    def load(self) -> None:
        self._repository = self.folder.parents[1]

    def run(self, inputs: Arrays) -> Arrays:
        return {CONTENT.name: bytes_column([self._content(name.decode()) for name in inputs[FILE.name].flat])}

    def _content(self, name: str) -> bytes:
        suffix = live_pipeline(self._repository).removeprefix(PIPELINE)
        steps = [self._repository / f"{step}{suffix}" / VERSION for step in (OCR, CLASSIFY)]
        found = [path for step in steps for pattern in ("*.json", "*/*.json", "*/*.npz") for path in step.glob(pattern)]
        files = {path.relative_to(self._repository).as_posix(): path for path in found}
        if not name:
            index = {"suffix": suffix, "checkpoints": (steps[1] / ORDER_FILE).read_text().split(), "files": [*files]}
            return json.dumps(index | self.parameters).encode()
        if name not in files:
            raise PostError(f"the server has no file {name}; it may be changing its checkpoint")
        if files[name].name == MANIFEST_FILE:
            return json.dumps(asdict(_without_provenance(Manifest.load(files[name].parent)))).encode()
        return files[name].read_bytes()


def _without_provenance(manifest: Manifest) -> Manifest:
    """Which names folders, data sets and posts."""
    image, text = (source and replace(source, name="") for source in (manifest.image_encoder, manifest.text_encoder))
    return replace(manifest, image_encoder=image, text_encoder=text, training={}, metrics={})
