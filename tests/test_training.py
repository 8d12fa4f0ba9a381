import csv
import json
import shutil
from collections import Counter
from dataclasses import replace

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from postmood import Pipeline, Post, PostmoodError
from postmood.training.datasets import Example, label_order, read_examples, with_validation_split
from postmood.training.features import Sample
from postmood.training.recipe import Recipe
from postmood.training.run import train
from postmood.training.views import View
from tests.helpers import encoded, postmood

SMALL = Recipe(
    image_encoder="timm/resnet18.a1_in1k",
    text_encoder="sentence-transformers/all-MiniLM-L6-v2",
    text_lora_rank=2,
    feature_width=32,
    text_length=24,
    epochs=8,
    batch_size=8,
    learning_rate=0.003,
)
TOPICS = {"food": ("red", "pizza soup cake bread"), "sport": ("blue", "tennis football rugby golf")}


@pytest.fixture(scope="module")
def posts_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("posts")
    with (folder / "posts.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "text", "label"])
        for label, (colour, words) in TOPICS.items():
            Image.new("RGB", (64, 64), colour).save(folder / f"{colour}.png")
            for word in words.split():
                writer.writerows([f"{colour}.png", f"{start} {word}", label] for start in ("my", "more", "great", "no"))
                writer.writerow(["", word, label])
    return folder / "posts.csv"


def test_a_trained_model_learns_its_own_labels_in_each_modality(posts_file, tmp_path):
    (tmp_path / "small.toml").write_text(
        "".join(f"{key} = {json.dumps(value)}\n" for key, value in vars(SMALL).items())
    )
    run = postmood("train", posts_file, "--recipe", tmp_path / "small.toml", "-o", tmp_path / "topics")
    assert run.returncode == 0, run.stderr
    weights = load_file(tmp_path / "topics" / "weights.safetensors")
    assert {weight.dtype for weight in weights.values()} == {torch.float16}
    assert all("lora_" in name for name in weights if ".backbone." in name)
    assert all(weight.any() for name, weight in weights.items() if "lora_B" in name)
    with Pipeline(tmp_path / "topics") as pipeline:
        results = [pipeline.predict(text="some pasta"), pipeline.predict(text="some basketball")]
        results += [pipeline.predict(encoded(Image.new("RGB", (80, 80), colour))) for colour in ("red", "blue")]
    assert [(result.model, result.label) for result in results] == [("topics", "food"), ("topics", "sport")] * 2


def test_frozen_training_is_repeatable_and_never_opens_test_posts(posts_file, tmp_path):
    header, *rows = posts_file.read_text().splitlines()
    with_split = posts_file.with_name("split.csv")
    with_split.write_text("\n".join([f"{header},split", *(f"{row},train" for row in rows), "gone.png,x,food,test"]))
    for name in ("one", "two"):
        train(with_split, tmp_path / name, replace(SMALL, text_lora_rank=0, epochs=1))
    first, second = ((tmp_path / name / "weights.safetensors").read_bytes() for name in ("one", "two"))
    assert first == second and b"backbone" not in first
    with pytest.raises(PostmoodError, match="already exists"):
        train(with_split, tmp_path / "one", SMALL)


def test_unreadable_posts_are_listed(posts_file, tmp_path):
    broken = posts_file.with_name("broken.csv")
    broken.write_text(posts_file.read_text() + "gone.png,x,food\n,,sport\n")
    with pytest.raises(PostmoodError, match=r"(?s)2 of 42 posts cannot be read.*gone\.png.*needs an image"):
        train(broken, tmp_path / "model", SMALL)
    assert not (tmp_path / "model").exists()


def test_a_dropped_modality_is_trained_against_the_other_ones_own_label():
    def labels(example):
        return [view.label(Sample(example, None, True, None, None)) for view in (View.POST, View.TEXT, View.IMAGE)]

    assert labels(Example(Post(), "good", image_label="good", text_label="plain")) == ["good", "plain", "good"]
    assert labels(Example(Post(), "good")) == ["good"] * 3


def test_copies_of_a_post_stay_on_one_side_of_the_split():
    examples = [Example(Post(id=index, text=str(index % 40)), "ab"[index % 2]) for index in range(120)]
    split = with_validation_split(examples, seed=0)
    assert len({(example.post.text, example.split) for example in split}) == 40
    assert Counter(example.label for example in split if example.split == "validation") == {"a": 6, "b": 6}


@pytest.mark.parametrize(("second", "cause"), [("Good", "look like one label"), (" ", "post 2: the label is missing")])
def test_doubtful_labels_are_refused(tmp_path, second, cause):
    (tmp_path / "posts.csv").write_text(f"text,label\na,good\nb,{second}\n")
    with pytest.raises(PostmoodError, match=cause):
        read_examples(tmp_path / "posts.csv")


def test_label_order():
    def examples(*labels):
        return [Example(Post(id=label), label, split="train") for label in labels]

    sentiments = ["positive", "neutral", "negative"]
    assert label_order(examples(*sorted(sentiments)), None) == (sentiments, True)
    assert label_order(examples("b", "a"), None) == (["a", "b"], False)
    assert label_order(examples("a", "b"), ["b", "a"]) == (["b", "a"], True)
    with pytest.raises(PostmoodError, match="has the label 'c'"):
        label_order(examples("a", "b", "c"), ["a", "b"])


@pytest.mark.parametrize(("text", "cause"), [("epoch = 1", "not a setting"), ("epochs = 0", "at least 1")])
def test_bad_recipes(tmp_path, text, cause):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(PostmoodError, match=cause):
        Recipe.load(tmp_path / "recipe.toml")


def test_mvsa_single_has_its_published_counts(real_data, tmp_path):
    shutil.copy(real_data / "mvsa-single" / "labelResultAll.txt", tmp_path)
    (tmp_path / "data").mkdir()
    for line in (tmp_path / "labelResultAll.txt").read_text().splitlines()[1:]:
        (tmp_path / "data" / f"{line.split()[0]}.txt").write_text("wait…", "gb18030")
    examples = read_examples(tmp_path, real_data / "mvsa-single" / "split")
    assert examples[0].post.text == "wait…"
    assert Counter(example.label for example in examples) == {"positive": 2683, "neutral": 470, "negative": 1358}
    assert Counter(example.split for example in examples) == {"train": 3611, "validation": 450, "test": 450}
    assert sum(example.image_label != example.text_label for example in examples) == 1919
