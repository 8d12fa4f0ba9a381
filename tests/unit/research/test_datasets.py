import json
import shutil
from collections import Counter

import pytest
from PIL import Image

from postmood import Post, PostmoodError
from postmood.preprocess.prepare import View
from postmood.preprocess.text import clean_text
from postmood.research.datasets.examples import SENTIMENTS, Dataset, Example
from postmood.research.datasets.reading import read_dataset
from postmood.research.datasets.samples import read_samples
from postmood.research.datasets.splits import folds, with_splits
from tests.helpers import EXAMPLES, postmood


def counts(dataset, field):
    return Counter(getattr(example, field) for example in dataset.examples)


def with_raw_files(labels_file, folder):
    shutil.copy(labels_file, folder)
    (folder / "data").mkdir()
    for line in labels_file.read_text().splitlines()[1:]:
        (folder / "data" / f"{line.split()[0]}.txt").write_text("wait…", "gb18030")
    return folder


def test_mvsa_single(real_data, tmp_path):
    source = real_data / "mvsa-single"
    dataset = read_dataset(with_raw_files(source / "labelResultAll.txt", tmp_path), source / "split")
    assert dataset.examples[0].post.text == "wait…"
    assert counts(dataset, "label") == {"positive": 2683, "neutral": 470, "negative": 1358}
    assert counts(dataset, "split") == {"train": 3611, "validation": 450, "test": 450}
    assert counts(dataset, "is_discrepant")[True] == 1919


def test_mvsa_multiple(real_data, tmp_path, caplog):
    source = real_data / "mvsa-multiple"
    assert len(read_dataset(with_raw_files(source / "labelResultAll.txt", tmp_path)).examples) == 17027
    dataset = read_dataset(source)
    assert "leaves out 3 posts: 3910, 5995, 15324" in caplog.text and "texts alone" in caplog.text
    assert counts(dataset, "label") == {"positive": 11318, "neutral": 4408, "negative": 1298}
    assert counts(dataset, "split") == {"train": 13624, "validation": 1700, "test": 1700}
    assert counts(dataset, "is_discrepant")[True] == 4425


def test_another_data_sets_split_is_refused(real_data):
    with pytest.raises(PostmoodError, match="in no split"):
        read_dataset(real_data / "mvsa-single", real_data / "mvsa-multiple" / "split")


@pytest.mark.parametrize("name", ["hfm", "mmsd2"])
def test_the_sarcasm_sets(real_data, name):
    dataset = read_dataset(real_data / name)
    assert counts(dataset, "split") == {"train": 19816, "validation": 2410, "test": 2409}
    assert dataset.part("test")[0].label == "sarcastic"
    # In HFM, stray spaces give the label away.
    texts = [clean_text(example.post.text) for example in dataset.part("test")]
    assert all(text == " ".join(text.split()) for text in texts)


def test_hfm_takes_the_human_label_and_finds_its_images(tmp_path):
    (tmp_path / "dataset_image").mkdir()
    (tmp_path / "text").mkdir()
    for name in ("train", "valid2", "test2"):
        (tmp_path / "text" / f"{name}.txt").write_text("['7', 'so nice', 1, 0]\n['8', 'a joke', 1, 1]\n")
    [example] = read_dataset(tmp_path).part("test")
    assert (example.label, example.post.image) == ("not sarcastic", tmp_path / "dataset_image" / "7.jpg")
    (tmp_path / "text" / "train.txt").write_text("print('hello')")
    with pytest.raises(PostmoodError, match="not as published"):
        read_dataset(tmp_path)


def test_tumemo(real_data, tmp_path):
    assert counts(read_dataset(real_data / "tumemo"), "split") == {"validation": 300}
    (tmp_path / "all_data_id_and_label.txt").write_text("ID\tLabel\r\n0\tFear\r\n")
    (tmp_path / "all_data").mkdir()
    (tmp_path / "all_data" / "0.txt").write_text("boo")
    raw = read_dataset(tmp_path)
    assert raw.examples == [Example(Post(id="0", image=tmp_path / "all_data" / "0.jpg", text="boo"), "fear")]
    assert raw.scale == ["love", "happy", "calm", "bored", "sad", "angry", "fear"]


@pytest.mark.parametrize(("second", "cause"), [("Good", "look like one label"), (" ", "post 2: the label is missing")])
def test_doubtful_labels_are_refused(tmp_path, second, cause):
    (tmp_path / "posts.csv").write_text(f"text,label\na,good\nb,{second}\n")
    with pytest.raises(PostmoodError, match=cause):
        read_dataset(tmp_path / "posts.csv")


def test_label_order():
    def order(labels, given=None):
        return Dataset("", [Example(Post(id=label), label, split="train") for label in labels]).label_order(given)

    assert order(sorted(SENTIMENTS)) == (SENTIMENTS, True)
    assert order(["Negative", "Neutral", "Positive"]) == (["Positive", "Neutral", "Negative"], True)
    assert order("ba") == (["a", "b"], False)
    assert order("ab", ["b", "a"]) == (["b", "a"], True)
    with pytest.raises(PostmoodError, match="the label 'c' is not one of"):
        order("abc", ["a", "b"])


def test_a_made_split_is_stratified_and_keeps_retweets_and_reposted_images_together():
    examples = [
        Example(Post(id=number, text=text, image=image.encode()), "ab"[number % 2])
        for number in range(100)
        for text, image in [
            (f"post {number}", "a template"),
            (f"RT @someone: Post {number} http://t.co/x", f"image {number}"),
            (f"other words {number}", f"image {number}"),
        ]
    ]
    dataset = with_splits(Dataset("", examples))
    assert len({(example.post.id, example.split) for example in dataset.examples}) == 100
    for split in ("validation", "test"):
        assert Counter(example.label for example in dataset.part(split)) == {"a": 15, "b": 15}
    held_out = [fold.part("validation") for fold in folds(dataset, 3)]
    assert sorted(example.post.id for part in held_out for example in part) == sorted(
        example.post.id for example in dataset.part("train", "validation")
    )
    assert sum(len({example.post.id for example in part}) for part in held_out) == 90


def test_a_tiny_class_is_named():
    examples = [Example(Post(text=str(number)), "rare" if number < 2 else "common") for number in range(30)]
    with pytest.raises(PostmoodError, match=r"'rare' has too few distinct posts \(2\)"):
        with_splits(Dataset("", examples))


def test_a_lone_modality_has_its_own_label(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    post = Post(image=tmp_path / "a.png", text="words", ocr_text="")
    examples = [
        Example(post, "good", "good", "plain"),
        Example(post, "good"),
        Example(Post(text="x"), "good", None, "plain"),
    ]
    labels = [[sample.label(view) for view in sample.post.views] for sample in read_samples(examples)[0]]
    assert list(View) == [View.POST, View.TEXT, View.IMAGE]
    assert labels == [["good", "plain", "good"], ["good"] * 3, ["plain"]]


def test_table_2(tmp_path):
    rows = [{"text": f"post {number}", "label": "a", "split": "train"} for number in range(17)]
    rows += [
        {"image": str(EXAMPLES / "storm.jpg"), "label": "a", "text_label": "a", "image_label": "b", "split": "dev"},
        {"text": "x", "label": "a", "text_label": "b", "image_label": "a", "split": "test"},
        {"image": "gone.png", "label": "a", "split": "test"},
    ]
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run = postmood("stats", tmp_path / "posts.jsonl")
    cells = [cell.strip() for cell in run.stdout.splitlines()[-1].strip("|").split("|")]
    assert cells == ["posts.jsonl", "20", "17", "1", "2", "1 (5.0%)", "2 (10.0%)", "1 (5.0%)", "1"]
    assert "20: cannot read the image" in run.stderr
