import json
import shutil

import numpy as np
import pytest

from postmood import PostmoodError, read_posts
from postmood.backends.targets import CPU
from postmood.core.checkpoint import MANIFEST_FILE, TOKENIZER_FILE, Checkpoint
from postmood.core.stages import CPU_SHAPES, RECOGNIZER, STAGES
from postmood.export.bundles import checkpoint_bundle
from postmood.export.graphs import ocr
from postmood.export.graphs.parity import ParityError, Source, check_parity
from postmood.export.ocr_weights import ocr_models_folder
from postmood.network.model import Network
from postmood.preprocess.tokens import TextTokenizer
from postmood.serving.configs import repository_files
from postmood.serving.repository import export_repository
from tests.helpers import ROOT


def test_the_committed_configs_have_not_drifted(default_models):
    folder = ROOT / "model_repository"
    paths = [*folder.rglob("*.pbtxt"), *folder.rglob("*.py"), *folder.rglob("*.txt")]
    committed = {path.relative_to(folder): path.read_text() for path in paths}
    assert committed == repository_files([one.manifest for one in default_models], CPU, cores=2), "run `make configs`"


def test_graphs_are_checked_and_all_but_the_heads_are_int8(repository):
    checks = {path.parts[-3]: json.loads(path.read_text()) for path in repository.glob("*/1/parity.json")}
    assert {name.removeprefix("base_") for name in checks} == set(STAGES)
    int8 = {name for name, check in checks.items() if check["precision"] == "int8"}
    assert int8 == {name for name in checks if not name.endswith("head")}


def test_export_fills_in_the_committed_folder_and_can_be_repeated(default_models, tmp_path):
    output = tmp_path / "repository"
    shutil.copytree(ROOT / "model_repository", output, ignore=shutil.ignore_patterns("*.onnx", "*.weights", "*.json"))
    export_repository(default_models, CPU, output, cores=2)
    export_repository(default_models, CPU, output, cores=8)
    assert "count: 4" in (output / "ocr_detector" / "config.pbtxt").read_text()
    assert len(list(output.glob("*/1/model.onnx"))) == len(STAGES)
    assert [path.name for path in tmp_path.iterdir()] == ["repository"]


@pytest.mark.parametrize("name", ["notes.txt", "engine/config.pbtxt"])
def test_export_never_loses_a_users_file(base, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(PostmoodError, match=f"would lose .*{name}"):
        export_repository([base], CPU, tmp_path, cores=2)
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda array: array[::-1], id="rows swapped"),
        pytest.param(lambda array: array[:1], id="batch baked in"),
        pytest.param(lambda array: array * np.float32("nan") if array.dtype == np.float32 else array, id="NaN"),
    ],
)
def test_the_parity_check_catches(fault):
    source = Source(RECOGNIZER, ocr.reference_stage(ocr_models_folder(), RECOGNIZER), {})
    with pytest.raises(ParityError, match="ocr_recognizer"):
        check_parity(lambda x: {name: fault(y) for name, y in source.run(x).items()}, source, CPU_SHAPES, 0.05)


@pytest.mark.parametrize("name", ["base", "large", "fast", "bengali"])
def test_the_shipped_checkpoints_are_small(name):
    assert sum(path.stat().st_size for path in Checkpoint.find(name).folder.iterdir()) <= 12_000_000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda fields: fields.update(format_version=3), "upgrade postmood"),
        (lambda fields: fields.update(name="../elsewhere"), "a name may hold only"),
        (lambda fields: fields.pop("labels"), "not a postmood manifest"),
        (lambda fields: fields["labels"].append("other"), "does not hold the weights"),
        (lambda fields: fields["text_encoder"].update(sha256="0"), "not those that this checkpoint was trained on"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(base, tmp_path, change, cause):
    folder = shutil.copytree(base.folder, tmp_path / "model")
    fields = json.loads((folder / MANIFEST_FILE).read_text())
    change(fields)
    (folder / MANIFEST_FILE).write_text(json.dumps(fields))
    with pytest.raises(PostmoodError, match=cause):
        Network.load(Checkpoint.find(folder))


def test_ocr_models_from_a_named_folder(tmp_path, monkeypatch):
    folder = shutil.copytree(ocr_models_folder(), tmp_path / "models")
    monkeypatch.setenv("POSTMOOD_OCR_MODELS", str(folder))
    assert ocr_models_folder() == folder
    monkeypatch.setenv("POSTMOOD_OCR_MODELS", str(tmp_path))
    with pytest.raises(PostmoodError, match="has no PP-OCRv6_small_det_onnx"):
        ocr_models_folder()


def test_the_bundles_tokenizer_gives_the_librarys_ids(base, base_tokenizer):
    bundled = TextTokenizer((checkpoint_bundle(base, CPU) / TOKENIZER_FILE).read_text("utf-8"), base.manifest)
    texts = [post.text for path in (ROOT / "data/everyday").glob("*-scripts.csv") for post in read_posts(path)]
    texts += [letter * count for letter in ".!aง哈😍" for count in range(1, 40)]  # Such runs have equally good splits.
    assert len(texts) > 500
    assert [text for text in texts if bundled(text).ids.tolist() != base_tokenizer(text).ids.tolist()] == []
