"""The ensemble's three steps: the pipeline's own functions, with neural stages behind BLS calls."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar, cast

from postmood.backends.targets import find_target
from postmood.core.checkpoint import Manifest
from postmood.core.errors import PostError
from postmood.core.posts import Failure
from postmood.core.protocol import IMAGE, OCR_OVERRIDE, OCR_TEXT, TEXT, results_to_tensors, text_column
from postmood.core.stages import Arrays, Shapes, Stage, StageSpec
from postmood.inference.classifier import Classifier
from postmood.inference.engine import Engine
from postmood.inference.ocr.reader import OcrReader
from postmood.preprocess.prepare import PreparedPost, prepare
from postmood.serving.models.backend import BatchedModel, remote_stage
from postmood.serving.models.tensors import posts_from_tensors, posts_to_tensors
from postmood.serving.names import ORDER_FILE

T = TypeVar("T")


def _all_sound(rows: Sequence[T | Failure]) -> list[T]:
    """A Triton error covers a whole request, so the first failure is raised, with its row."""
    for number, row in enumerate(rows):
        if isinstance(row, Failure):
            raise PostError(f"row {number}: {row.error}" if len(rows) > 1 else row.error)
    return cast(list[T], rows)


def _prepared(image: bytes, text: bytes, ocr_override: bytes | None) -> PreparedPost | Failure:
    try:
        return prepare(image, text, ocr_override)
    except PostError as error:
        return Failure(None, str(error))


class PrepareModel(BatchedModel):
    def load(self) -> None:
        pass

    def run(self, inputs: Arrays) -> Arrays:
        count = len(next(iter(inputs.values())))
        absent = {IMAGE.name: b"", TEXT.name: b"", OCR_OVERRIDE.name: None}
        columns = [inputs[name][:, 0] if name in inputs else [value] * count for name, value in absent.items()]
        return posts_to_tensors(_all_sound([_prepared(*fields) for fields in zip(*columns, strict=True)]))


class _CallingModel(BatchedModel):
    """Its config's parameters name the model behind each stage."""

    @property
    def shapes(self) -> Shapes:
        return find_target(self.parameters["target"]).shapes

    def stage(self, spec: StageSpec, prefix: str = "") -> Stage:
        # Pinned to this model's own version, so that a new encoder never meets an old head.
        version = int(self.arguments["model_version"])
        return remote_stage(self.parameters[prefix + spec.name], version, [tensor.name for tensor in spec.outputs])


class OcrModel(_CallingModel):
    def load(self) -> None:
        self._reader = OcrReader(self.folder, self.stage, self.shapes, self.parameters["setting"])

    def run(self, inputs: Arrays) -> Arrays:
        posts = _all_sound(self._reader.fill_in(posts_from_tensors(inputs)))
        return {OCR_TEXT.name: text_column([post.ocr_text or "" for post in posts])}


class ClassifyModel(_CallingModel):
    def load(self) -> None:
        names = (self.folder / ORDER_FILE).read_text().split()

        def classifier(number: int) -> Classifier:
            return Classifier(self.folder / names[number], partial(self.stage, prefix=f"{names[number]}/"), self.shapes)

        self._engine = Engine([Manifest.load(self.folder / name) for name in names], None, classifier)

    def run(self, inputs: Arrays) -> Arrays:
        outputs = results_to_tensors(_all_sound(self._engine.classify(posts_from_tensors(inputs))))
        return {output["name"]: outputs[output["name"]] for output in self.config["output"]}
