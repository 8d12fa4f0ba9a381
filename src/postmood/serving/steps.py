"""The ensemble's three steps: the pipeline's own functions, with neural stages behind BLS calls."""

from postmood.classifier import Classifier
from postmood.errors import PostError
from postmood.ocr.reader import OcrReader
from postmood.posts import Failure
from postmood.preprocess.prepare import prepare
from postmood.protocol import IMAGE, OCR_OVERRIDE, OCR_TEXT, TEXT, results_to_tensors, text_column
from postmood.serving.backend import BatchedModel, remote_stage
from postmood.serving.tensors import posts_from_tensors, posts_to_tensors
from postmood.stages import Arrays, Shapes, Stage, StageSpec
from postmood.targets import find_target


def _refusal(reason: str, row: int, row_count: int) -> PostError:
    return PostError(f"row {row}: {reason}" if row_count > 1 else reason)


class PrepareModel(BatchedModel):
    def load(self) -> None:
        pass

    def run(self, inputs: Arrays) -> Arrays:
        count = len(next(iter(inputs.values())))
        absent = {IMAGE.name: b"", TEXT.name: b"", OCR_OVERRIDE.name: None}
        columns = [inputs[name][:, 0] if name in inputs else [value] * count for name, value in absent.items()]
        posts = []
        for row, fields in enumerate(zip(*columns, strict=True)):
            try:
                posts.append(prepare(*fields))
            except PostError as error:
                raise _refusal(str(error), row, count) from error
        return posts_to_tensors(posts)


class _CallingModel(BatchedModel):
    """Its config's parameters name the model behind each stage."""

    @property
    def shapes(self) -> Shapes:
        return find_target(self.parameters["target"]).shapes

    def stage(self, spec: StageSpec) -> Stage:
        # Pinned to this model's own version, so that a new encoder never meets an old head.
        version = int(self.arguments["model_version"])
        return remote_stage(self.parameters[spec.name], version, [tensor.name for tensor in spec.outputs])


class OcrModel(_CallingModel):
    def load(self) -> None:
        self._reader = OcrReader(self.folder, self.stage, self.shapes)

    def run(self, inputs: Arrays) -> Arrays:
        posts = self._reader.fill_in(posts_from_tensors(inputs))
        return {OCR_TEXT.name: text_column([post.ocr_text or "" for post in posts])}


class ClassifyModel(_CallingModel):
    def load(self) -> None:
        self._classifier = Classifier(self.folder, self.stage, self.shapes)

    def run(self, inputs: Arrays) -> Arrays:
        outcomes, results = self._classifier.classify(posts_from_tensors(inputs)), []
        for row, outcome in enumerate(outcomes):
            if isinstance(outcome, Failure):
                raise _refusal(outcome.error, row, len(outcomes))
            results.append(outcome)
        outputs = results_to_tensors(results)
        return {output["name"]: outputs[output["name"]] for output in self.config["output"]}
