import json
import unicodedata
from collections import Counter

import openpyxl
import pytest
import transformers
from rapidfuzz.distance import Levenshtein

from benchmarks.random_encoders import add_random_weights
from benchmarks.synthetic_memes import STYLES
from postmood.network.sources import encoder_folder
from postmood.preprocess.scripts import main_script
from postmood.preprocess.text import clean_text
from postmood.research.datasets.reading import read_dataset
from postmood.research.datasets.splits import with_splits
from postmood.research.training.recipe import Recipe
from postmood.research.training.run import Plan, Run
from tests.helpers import CAPTION


@pytest.fixture(params=["pipeline", "client"])
def predictor(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (unicodedata.normalize("NFD", "কোথায়"), "কোথায়"),
        ("হঠাত্\u200d", "হঠাৎ"),
        ("অামি", "আমি"),
        ("র\u200d্যাব", "র\u200d্যাব"),
        ("#ভালো_থাকো", "#ভালো থাকো"),
    ],
)
def test_spellings_are_unified_and_words_stay_whole(typed, clean):
    assert clean_text(typed) == unicodedata.normalize("NFC", clean)


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("@a_long_name ভালো 😂😂😂 https://example.org/a/long/path", "Bengali"),
        ("When your friend says ভাই", "Latin"),
        ("𝐛𝐨𝐥𝐝", "Latin"),  # noqa: RUF001
        ("ಠ_ಠ", None),
        ("😍 100", None),
    ],
)
def test_the_main_script(text, script):
    assert main_script(text) == script


@pytest.mark.parametrize("style", STYLES)
def test_bengali_memes_are_read(predictor, meme, style):
    result = predictor.predict(meme(CAPTION, style), "so true")
    assert Levenshtein.normalized_distance(clean_text(result.ocr_text), clean_text(CAPTION)) < 0.1


def test_a_code_mixed_line_keeps_both_languages(pipeline, meme):
    assert pipeline.predict(meme("My teacher: তোমার খাতা কোথায়")).ocr_text.split()[1:4] == ["teacher:", "তোমার", "খাতা"]


def test_memosens_csv_files(real_data):
    examples = read_dataset(real_data / "memosen").examples
    assert Counter(example.split for example in examples) == {"train": 3057, "validation": 437, "test": 874}
    assert sum(not example.post.ocr_text for example in examples) == 16


def test_memosen_as_published_is_split_70_10_20(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["image_name", "Captions", "Label_Sentiment"])
    for number in range(100):
        workbook.active.append([f"{number}.jpg", f"caption {number}", ["positive", "negative"][number % 2]])
    workbook.save(tmp_path / "multi-sent.xlsx")
    (tmp_path / "Memes").mkdir()
    dataset = with_splits(read_dataset(tmp_path))
    assert [len(dataset.part(split)) for split in ("train", "validation", "test")] == [70, 10, 20]
    assert dataset.examples[0].post.image.parent == tmp_path / "Memes"


def test_the_papers_fusion_trains_on_densenet_and_electra_with_random_weights(topics_file, tmp_path):
    image, text = tmp_path / "densenet", tmp_path / "electra"
    image.mkdir()
    settings = {"input_size": [3, 64, 64], "mean": [0.5] * 3, "std": [0.5] * 3, "classifier": "classifier"}
    (image / "config.json").write_text(json.dumps({"architecture": "densenet161", "pretrained_cfg": settings}))
    transformers.AutoTokenizer.from_pretrained(encoder_folder("google-bert/bert-base-uncased")).save_pretrained(text)
    transformers.ElectraConfig(num_hidden_layers=2).save_pretrained(text)
    for folder in (image, text):
        add_random_weights(folder)
    layers = ["memes-paper", f"image_encoder={image}", f"text_encoder={text}", "epochs=1"]
    run = Run(Plan(read_dataset(topics_file), Recipe.layered(layers)), "fusion")
    before = {name: weight.clone() for name, weight in run.network.own_weights().items()}
    run.fit()
    changed = {
        name.split(".")[0]
        for name, weight in run.network.own_weights().items()
        if "backbone" in name and not weight.equal(before[name])
    }
    assert changed == {"image_encoder", "text_encoder"} and run.network.head.classifier.in_features == 40
