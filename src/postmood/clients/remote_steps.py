"""OCR and classification in this process, over a server's stage models."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from postmood.backends.targets import find_target
from postmood.core.checkpoint import MANIFEST_FILE, TOKENIZER_FILE, Manifest, safe_name
from postmood.core.lexicon import LEXICON_FILE
from postmood.core.ocr_settings import ALPHABET_FILE
from postmood.core.protocol import CONTENT, DESCRIBE, FILE, text_column
from postmood.core.stages import Arrays
from postmood.inference.classifier import Classifier
from postmood.inference.engine import Engine
from postmood.inference.ocr.reader import OcrReader
from postmood.serving.names import CLASSIFY, OCR, VERSION, stage_model_name

Call = Callable[[str, Arrays], Arrays]


@contextmanager
def remote_steps(call: Call) -> Iterator[Engine]:
    """For the checkpoints that are live now. Nothing is kept, since the server may change them at any time."""

    def read(name: str) -> bytes:
        return call(DESCRIBE, {FILE.name: text_column([name])})[CONTENT.name].item()

    index = json.loads(read(""))
    suffix, shapes, names = index["suffix"], find_target(index["target"]).shapes, index["checkpoints"]
    with tempfile.TemporaryDirectory(prefix="postmood-") as scratch:

        def fetched(step: str, checkpoint: str, *files: str) -> Path:
            folder = Path(scratch, f"{step}-{safe_name(checkpoint)}")
            folder.mkdir(exist_ok=True)
            for file in files:
                if (name := "/".join(filter(None, [step + suffix, VERSION, checkpoint, file]))) in index["files"]:
                    (folder / file).write_bytes(read(name))
            return folder

        manifests = [Manifest.load(fetched(CLASSIFY, name, MANIFEST_FILE)) for name in names]

        def classifier(number: int) -> Classifier:
            folder, manifest = fetched(CLASSIFY, names[number], TOKENIZER_FILE, LEXICON_FILE), manifests[number]
            return Classifier(folder, lambda spec: partial(call, stage_model_name(spec, manifest) + suffix), shapes)

        folder = fetched(OCR, "", ALPHABET_FILE)
        ocr = OcrReader(folder, lambda spec: partial(call, spec.name), shapes, manifests[0].ocr_setting)
        yield Engine(manifests, lambda: ocr, classifier)
