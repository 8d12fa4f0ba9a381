"""Distillation: another checkpoint's probabilities for the rows that a student trains on."""

from collections.abc import Sequence

from accelerate import Accelerator
from torch import Tensor

from postmood.core.checkpoint import Checkpoint
from postmood.core.errors import PostmoodError
from postmood.network.model import Network
from postmood.preprocess.tokens import tokenizer_for
from postmood.research.datasets.samples import read_samples
from postmood.research.training.hardware import narrow_public_weights
from postmood.research.training.lexicon import blended, lexicon_of
from postmood.research.training.rows import Row, views_of
from postmood.research.training.runner import Runner


def soft_targets(teacher: Checkpoint, rows: Sequence[Row], labels: list[str], accelerator: Accelerator) -> list[Tensor]:
    manifest = teacher.manifest
    if set(manifest.labels) != set(labels):
        raise PostmoodError(f"the teacher's labels are {manifest.labels}, and the data's are {labels}")
    network = Network(manifest).to(accelerator.device).eval()
    network.start_from(teacher)
    runner = Runner(network, manifest.encoders, accelerator.device)
    for encoder in network.encoders.values():
        narrow_public_weights(encoder.backbone, accelerator)
    tokenize = tokenizer_for(network.tokenizer_json(), manifest)
    samples, _ = read_samples(list(dict.fromkeys(row.sample.example for row in rows)), manifest)
    views = {sample.example: views_of(sample, manifest, tokenize, lone_modalities=True) for sample in samples}
    try:
        its_rows = [views[row.sample.example][row.view] for row in rows]
    except KeyError as error:
        raise PostmoodError(f"the teacher {manifest.name} does not read every input that its student does") from error
    with accelerator.autocast():
        runner.cache_features(its_rows)
        logits = runner.logits(its_rows)[:, [manifest.labels.index(label) for label in labels]]
    return list(blended(lexicon_of(teacher, labels), its_rows, logits).softmax(1))
