import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from postmood import Pipeline, Post, PostmoodError
from postmood.core.checkpoint import Checkpoint
from postmood.core.protocol import Endpoints
from postmood.network.model import Network
from postmood.preprocess.prepare import View
from postmood.research.datasets.copies import fingerprints
from postmood.research.datasets.examples import Dataset, Example
from postmood.research.datasets.reading import read_dataset
from postmood.research.training.architecture import settings_of
from postmood.research.training.cross_validation import cross_validate
from postmood.research.training.recipe import Recipe
from postmood.research.training.run import Plan, Run, train
from tests.helpers import SMALL, encoded, postmood, recipe_options


def small(*layers):
    return Recipe.layered([*SMALL, *layers])


def weights_in(folder):
    return load_file(folder / "weights.safetensors")


def texts(name, labels_of, split=None):
    return Dataset(name, [Example(Post(id=text, text=text), label, split=split) for text, label in labels_of.items()])


def test_a_trained_model_learns_its_own_labels_in_each_modality(topics_model):
    weights = weights_in(topics_model.folder)
    assert {weight.dtype for weight in weights.values()} == {torch.float16}
    assert all("lora_" in name for name in weights if ".backbone." in name)
    assert all(weight.any() for name, weight in weights.items() if "lora_B" in name)
    with Pipeline(topics_model.folder) as pipeline:
        results = [pipeline.predict(text="some pasta"), pipeline.predict(text="some basketball")]
        results += [pipeline.predict(encoded(Image.new("RGB", (80, 80), colour))) for colour in ("red", "blue")]
    assert [(result.model, result.label) for result in results] == [("topics", "food"), ("topics", "sport")] * 2


def test_frozen_training_is_seeded_and_never_opens_test_posts(topics_file, tmp_path):
    header, *rows = topics_file.read_text().splitlines()
    with_split = topics_file.with_name("split.csv")
    with_split.write_text("\n".join([f"{header},split", *(f"{row},train" for row in rows), "gone.png,x,food,test"]))
    for name, seed in (("one", 0), ("two", 0), ("other", 1)):
        manifest = train(Plan(read_dataset(with_split), small("frozen", "epochs=1", f"seed={seed}")), tmp_path / name)
    one, two, other = ((tmp_path / name / "weights.safetensors").read_bytes() for name in ("one", "two", "other"))
    assert one == two != other and b"backbone" not in one
    assert manifest.training["unreadable"] == []
    with pytest.raises(PostmoodError, match="already exists"):
        train(Plan(read_dataset(with_split), small()), tmp_path / "one")


def test_full_fine_tuning_stores_and_restores_the_encoders(topics_file, tmp_path):
    train(Plan(read_dataset(topics_file), small("full", "epochs=1")), tmp_path / "model")
    checkpoint = Checkpoint.find(tmp_path / "model")
    public, tuned = (network.state_dict() for network in (Network(checkpoint.manifest), Network.load(checkpoint)))
    stored = weights_in(tmp_path / "model")
    for name in (
        "image_encoder.backbone.bn1.running_mean",
        "text_encoder.backbone.encoder.layer.0.output.dense.weight",
    ):
        assert torch.equal(tuned[name], stored[name]) and not torch.equal(tuned[name], public[name])


def test_a_killed_run_resumes_to_the_same_weights(topics_file, topics_model, tmp_path):
    arguments = ["train", str(topics_file), *recipe_options(*SMALL), "-o", str(tmp_path / "topics")]
    with subprocess.Popen([sys.executable, "-m", "postmood", *arguments]) as process:
        while process.poll() is None and not list(tmp_path.glob("topics.resume-*")):
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "topics").exists()
    assert "Resuming from step" in postmood(*arguments).stderr
    assert Checkpoint.find(tmp_path / "topics").checksums() == topics_model.checksums()
    assert not list(tmp_path.glob("topics.resume-*"))


def test_two_processes_train_one_model(topics_file, tmp_path):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        f"--master-port={Endpoints.on_free_ports().grpc_port}",
    ]
    command = [
        sys.executable,
        *launcher,
        "-m",
        "postmood",
        "train",
        topics_file,
        *recipe_options(*SMALL),
        "-o",
        "model",
    ]
    on_the_cpu = os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    run = subprocess.run(command, env=on_the_cpu, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0 and run.stdout.count("Wrote") == 1, run.stderr
    manifest = Checkpoint.find(tmp_path / "model").manifest
    assert (manifest.training["processes"], manifest.metrics["validation"]["post"]["accuracy"]) == (2, 1)


def test_training_from_a_checkpoint_reports_its_score_and_never_ends_worse(topics_file, topics_model, tmp_path):
    ruinous = recipe_options("frozen", "epochs=1", "learning_rate=3.0", "classifier_learning_rate=3.0")
    run = postmood("train", topics_file, "--from", topics_model.folder, *ruinous, "-o", tmp_path / "next")
    assert "topics, before training" in run.stdout and "next (epoch 0)" in run.stdout, run.stderr
    before = Checkpoint.find(tmp_path / "next").manifest.metrics["before"]
    assert before["post"]["accuracy"] == topics_model.manifest.metrics["validation"]["post"]["accuracy"]
    old, new = weights_in(topics_model.folder), weights_in(tmp_path / "next")
    assert all(torch.equal(old[name], new[name]) for name in old if "temperature" not in name)


def test_training_from_a_checkpoint_takes_new_labels_but_no_new_architecture(topics_model, tmp_path):
    data = texts("pets", {f"{word} {pet}": pet for pet in ("cat", "dog") for word in "abcdef"})
    start = settings_of(topics_model.manifest)
    manifest = train(Plan(data, Recipe.layered(["full", "epochs=1"], start), parent=topics_model), tmp_path / "pets")
    assert manifest.labels == ["cat", "dog"] and "before" not in manifest.metrics
    assert Checkpoint.find(tmp_path / "pets").seen() > topics_model.seen()
    assert Network.load(Checkpoint.find(tmp_path / "pets")).head.classifier.out_features == 2
    with pytest.raises(PostmoodError, match="topics has feature_width = 32"):
        Run(Plan(data, Recipe.layered(["feature_width=64"], start), parent=topics_model), "other")


def test_a_text_model_gains_an_image_encoder_and_keeps_its_answers(topics_file, tmp_path):
    data = read_dataset(topics_file)
    train(Plan(data, small("head=concat", "reads_image=false", "reads_ocr=false")), tmp_path / "texts")
    parent = Checkpoint.find(tmp_path / "texts")
    layers = ["head=judged", "reads_image=true", "reads_ocr=true", "text_tuning=frozen", "keep_text_judge=true"]
    manifest = train(Plan(data, small(*layers), parent=parent), tmp_path / "whole")
    old, new = weights_in(parent.folder), weights_in(tmp_path / "whole")
    assert all(torch.equal(old[name], new[name]) for name in old if name.startswith("text_encoder."))
    assert torch.equal(old["head.classifier.weight"], new["head.text_judge.weight"])
    assert manifest.metrics["validation"]["image_alone"]["accuracy"] == 1
    assert "keep_text_judge" not in settings_of(manifest)
    with pytest.raises(PostmoodError, match="texts has text_length = 24"):
        Run(Plan(data, small(*layers, "text_length=32"), parent=parent), "other")


def test_a_few_validation_posts_never_sharpen_probabilities(topics_model):
    validation = topics_model.manifest.metrics["validation"]
    assert (validation["post"]["accuracy"], validation["temperature"]) == (1, 1)


def test_a_student_learns_its_teachers_answers_over_wrong_labels(topics_file, topics_model):
    data = read_dataset(topics_file)
    swapped = [replace(one, label={"food": "sport"}.get(one.label, "food"), split="train") for one in data.examples]
    validation = [replace(one, split="validation") for one in data.examples]
    plan = Plan(Dataset("", swapped + validation), small("frozen", "teacher_share=1.0"), teacher=topics_model)
    assert Run(plan, "student").fit().metrics["validation"]["post"]["accuracy"] > 0.9


def test_extra_posts_never_include_held_out_ones(topics_file):
    data = read_dataset(topics_file)
    data = Dataset(
        "", [replace(one, split="train") for one in data.examples] + texts("", {"Darts": "sport"}, "test").examples
    )
    extra = texts("more", {"darts": "sport", "toast": "food", "polo": "sport"}, "train")
    extra.examples.extend(texts("", {"polo": "sport", "rice": "food"}, "test").examples)
    seen = Run(Plan(data, small("frozen"), extra=[extra]), "model").seen
    assert [word for word in ("darts", "toast", "polo", "rice") if seen.issuperset(fingerprints(Post(text=word)))] == [
        "toast"
    ]


def test_cross_validation_scores_each_post_but_the_test_ones(topics_file):
    scores = cross_validate(Plan(read_dataset(topics_file), small("frozen")), 2)[View.POST].scores()
    assert scores["posts"] == 36 and scores["accuracy"] > 0.8


def test_a_few_unreadable_posts_are_listed_and_many_stop_the_run(topics_file, tmp_path, caplog):
    broken = topics_file.with_name("broken.jsonl")
    rows = [{"text": one.post.text, "label": one.label, "split": "train"} for one in read_dataset(topics_file).examples]
    rows.append({"id": "lost", "image": "gone.png", "label": "food", "split": "validation"})
    broken.write_text("\n".join(map(json.dumps, rows + [rows[0] | {"split": "validation"}] * 9)))
    manifest = train(Plan(read_dataset(broken), small("frozen", "epochs=1")), tmp_path / "model")
    assert manifest.training["unreadable"] == ["lost"]
    assert "1 of 50 posts cannot be read" in caplog.text and "lost: cannot read the image" in caplog.text
    broken.write_text("\n".join(map(json.dumps, rows + [rows[-1]] * 9)))
    with pytest.raises(PostmoodError, match=r"(?s)gone\.png.*10 of 50 posts cannot be read"):
        train(Plan(read_dataset(broken), small()), tmp_path / "other")
    assert not (tmp_path / "other").exists()


def test_a_lexicon_learns_words_and_is_exported_with_its_network(topics_file, tmp_path):
    # The network barely moves, so whatever is learnt is the lexicon's.
    recipe = small("frozen", "lexicon=true", "epochs=1", "learning_rate=1e-9", "classifier_learning_rate=1e-9")
    manifest = train(Plan(read_dataset(topics_file), recipe), tmp_path / "model")
    assert manifest.metrics["validation"]["validation_loss"] < manifest.metrics["epochs"][0]["validation_loss"]
    with Pipeline(tmp_path / "model", target="cpu-fp32") as pipeline:
        assert [pipeline.predict(text=text).label for text in ("pizza soup", "rugby golf")] == ["food", "sport"]
    (tmp_path / "model" / "lexicon.npz").unlink()
    with pytest.raises(PostmoodError, match="lacks its lexicon"):
        Checkpoint.find(tmp_path / "model")
