import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from postmood import Post, PostmoodError
from postmood.backends.targets import CPU
from postmood.research.datasets.examples import Dataset, Example
from postmood.research.datasets.reading import read_dataset
from postmood.research.evaluation.evaluate import evaluate
from postmood.research.evaluation.report import html_report
from tests.helpers import postmood

MARKUP = "<b>tennis</b>"


@pytest.fixture(scope="module")
def on_a_folder(topics_file, topics_model, tmp_path_factory):
    """One file has a wrong label and a missing image, and the other is all right."""
    folder = tmp_path_factory.mktemp("sources")
    shutil.copy(topics_file.with_name("blue.png"), folder)
    (folder / "flawed.csv").write_text(f"image,text,label\nblue.png,{MARKUP},food\ngone.png,cake,food\n,a soup,food\n")
    (folder / "sound.csv").write_text("text,label\na pizza,food\nmore golf please,sport\n")
    return evaluate([topics_model], CPU, read_dataset(folder), "all")


def test_evaluation_scores_what_predict_returns(base, real_data, pipeline):
    dataset = read_dataset(real_data / "mvsa-single-sample")
    examples = dataset.examples[:20]
    evaluation = evaluate([base], CPU, replace(dataset, examples=examples), "all")
    results = list(pipeline.predict_many(example.post for example in examples))
    assert [answer.outcome for answer in evaluation.answers] == results
    scores = evaluation.scores()
    assert scores["all"]["accuracy"] == np.mean([a.label == b.label for a, b in zip(examples, results, strict=True)])
    assert scores["with_ocr_text"]["posts"] == sum(bool(result.ocr_text) for result in results)
    assert scores["with_discrepancy"]["posts"] == sum(example.is_discrepant for example in examples)
    text_alone = evaluation.slices["text_alone"]
    assert text_alone.truth.tolist() == [base.manifest.labels.index(example.text_label) for example in examples]
    assert text_alone.probabilities.tolist() == [list(result.text_alone.values()) for result in results]


def test_the_posts_that_a_model_was_trained_on_are_left_out(topics_file, topics_model, tmp_path):
    arguments = ["evaluate", topics_file, "--model", topics_model.folder, "--json", "-o", tmp_path / "report.html"]
    answer = json.loads(postmood(*arguments).stdout)
    assert (answer["scores"]["all"]["posts"], answer["confusion"]) == (4, [[2, 0], [0, 2]])
    assert answer["notes"] == ["Left out: 36 posts that the model was trained or validated on."]
    assert "Confusion matrix" in (tmp_path / "report.html").read_text()
    assert "already exists" in postmood(*arguments).stderr


@pytest.mark.parametrize("split", [None, "test", "all"])
def test_known_posts_are_noted_whichever_split_is_named(topics_file, topics_model, split):
    dataset = read_dataset(topics_file)
    as_tests = replace(dataset, examples=[replace(example, split="test") for example in dataset.examples])
    [note] = evaluate([topics_model], CPU, as_tests, split).notes
    assert note == "The model was trained or validated on 36 of these posts, so these scores overstate it."


def test_each_source_has_a_slice_and_a_refused_post_is_a_mistake(on_a_folder):
    answer = on_a_folder.to_dict()
    accuracies = {name: answer["scores"][name]["accuracy"] for name in ("all", "answered", "source:flawed")}
    assert accuracies == {"all": 0.6, "answered": 0.75, "source:flawed": 0.3333}
    assert answer["scores"]["source:sound"]["macro_recall"] == 1
    assert [failure["id"] for failure in answer["refused"]] == ["flawed/2"]
    assert "Counted as wrong: 1 post" in answer["notes"][-1]


def test_a_post_in_a_script_that_the_model_refuses_is_not_scored(topics_model):
    latin_only = replace(topics_model, manifest=replace(topics_model.manifest, scripts=["Latin"]))
    examples = [Example(Post(id=1, text="a pizza"), "food"), Example(Post(id=2, text="очень вкусная пицца"), "food")]
    evaluation = evaluate([latin_only], CPU, Dataset("posts", examples))
    assert evaluation.scores()["all"]["accuracy"] == 0.5 and "Cyrillic" in evaluation.refused[0].error
    with pytest.raises(PostmoodError, match="no post could be scored"):
        evaluate([latin_only], CPU, Dataset("posts", examples[1:]))


def test_the_report_shows_a_mistake_with_its_text_and_picture(on_a_folder):
    [mistake] = html_report(on_a_folder).split("<article>")[1:]
    assert "&lt;b&gt;tennis&lt;/b&gt;" in mistake and 'src="data:image/jpeg' in mistake and "flawed/1" in mistake


def test_labels_that_the_model_lacks_are_refused(base, topics_file):
    with pytest.raises(PostmoodError, match="the label 'food' is not one of"):
        evaluate([base], CPU, read_dataset(topics_file))


def test_users_labels_stay_text_in_the_report(topics_file, topics_model):
    evaluation = evaluate([topics_model], CPU, read_dataset(topics_file), "all")
    slices = {"all": replace(evaluation.overall, labels=["<b>$5 to $9</b>", "_খুশি"])}
    page = html_report(replace(evaluation, slices=slices))
    the_map = page.split("<svg")[-1]
    assert "<b>" not in page and "&lt;b&gt;$5 to $9&lt;/b&gt;" in the_map and "_খুশি" in the_map
