import json
import tracemalloc
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from lime.lime_base import LimeBase
from PIL import Image

from postmood import Pipeline, PostError
from postmood.explanation.surrogate import Subsets
from postmood.explanation.words import Words
from tests.helpers import CAPTION, EXAMPLES, encoded, postmood

STORM, TEXT = EXAMPLES / "storm.jpg", "Train cancelled, what a lovely day"
FEW = 16


@pytest.fixture(scope="module")
def whole(pipeline):
    return pipeline.explain(STORM, TEXT, samples=FEW, id="a")


def weights(parts, label="negative"):
    return [part.weights[label] for part in parts]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("RT @a: don't go!! #BestDay https://example.org/x @b", ["don't", "go", "!!", "#BestDay", "@b"]),
        ("ok👩‍👩‍👧👍🏽🇧🇩 :)", ["ok", "👩‍👩‍👧", "👍🏽", "🇧🇩", ":)"]),
        ("র\u200d্যাব কোথায়।", ["র\u200d্যাব", "কোথায়", "।"]),
        ("fish &amp; chips", ["fish", "&amp;", "chips"]),
    ],
)
def test_words_and_emoji_stay_whole(base_tokenizer, text, words):
    found = Words(text, base_tokenizer)
    assert [text[word.start : word.end] for word in found.weighted([{}] * len(found))] == words


def test_words_past_the_models_length_are_not_explained(base_tokenizer):
    assert 40 < len(Words(" ".join(map(str, range(5000))), base_tokenizer)) < 100


def test_the_surrogate_is_limes():
    drawn = Subsets.of_words(7, 200, seed=0)
    probabilities = np.random.default_rng(0).random((len(drawn.kept), 2))
    rows, answers = (np.repeat(array, drawn.repeats, 0) for array in (drawn.kept, probabilities))
    lime = LimeBase(lambda distances: np.sqrt(np.exp(-(distances**2) / 0.25**2)))
    theirs = lime.explain_instance_with_data(rows.astype(float), answers, 1 - np.sqrt(rows.mean(1)), 1, 7, "none")[1]
    assert drawn.fit(probabilities)[:, 1] == pytest.approx([weight for _, weight in sorted(theirs)])


def test_verdicts_are_those_of_predict(pipeline, whole):
    expected = pipeline.predict(STORM, TEXT, id="a")
    assert whole.result == replace(expected, probabilities=pytest.approx(expected.probabilities, abs=1e-5))
    assert whole.image_alone == pytest.approx(pipeline.predict(STORM).probabilities, abs=1e-5)
    assert whole.text_alone == pytest.approx(pipeline.predict(text=TEXT).probabilities, abs=1e-5)


def test_the_two_parts_and_the_bias_make_up_the_decision(whole, network):
    first, second = sorted(whole.result.probabilities.items(), key=lambda item: -item[1])[:2]
    bias = dict(zip(network.manifest.labels, network.head.classifier.bias.tolist(), strict=True))
    margin = whole.consistent + whole.discrepant + bias[first[0]] - bias[second[0]]
    assert margin == pytest.approx(np.log(first[1] / second[1]), abs=1e-3) and whole.consistent and whole.discrepant


def test_boxes_regions_and_the_heat_map(whole):
    top, bottom = sorted(whole.ocr_lines, key=lambda line: line.corners[0][1])
    assert (top.text, bottom.text) == ("I HATE MONDAYS", "EVERYTHING IS AWFUL")
    assert max(y for _, y in top.corners) < 0.3 and min(y for _, y in bottom.corners) > 0.7
    assert len(whole.regions) > 15 and np.shape(whole.heat_map) == (7, 7) and np.ptp(whole.heat_map) > 0


def test_it_is_seeded(pipeline):
    same, again, other = (pipeline.explain(text=TEXT, samples=FEW, seed=seed) for seed in (1, 1, 2))
    assert same == again and weights(same.words) != weights(other.words)


@pytest.mark.parametrize("field", ["text", "ocr_text"])
def test_the_telling_word_of_a_lone_text_comes_first(pipeline, field):
    explanation = pipeline.explain(**{field: "the train was horrible on Tuesday"}, samples=64)
    word, weight = explanation.strongest(explanation.words if field == "text" else explanation.ocr_words)[0]
    assert (explanation.result.label, word) == ("negative", "horrible") and weight > 0.3
    assert (explanation.regions, explanation.heat_map, explanation.image_alone) == ([], None, None)
    assert "horrible</mark>" in explanation.to_html()


def test_the_telling_half_of_a_lone_image_has_the_weight(topics_model):
    image = Image.new("RGB", (224, 224), "red")
    image.paste(Image.fromarray(np.random.default_rng(0).integers(256, size=(224, 112), dtype=np.uint8)))
    with Pipeline(topics_model.folder) as pipeline:
        explanation = pipeline.explain(encoded(image), ocr_text="", samples=512)
    sides = {True: 0, False: 0}
    for region in explanation.regions:
        sides[bool(np.mean(region.outlines[0], 0)[0] < 0.5)] += abs(region.weights["food"])
    # A hidden region is filled with its mean colour, which changes only the noisy half.
    assert sides[True] > 2 * sides[False] and explanation.words == []


def test_a_bengali_meme_is_explained_by_its_words(pipeline, meme):
    explanation = pipeline.explain(meme(CAPTION, "dark on a light band"), samples=FEW)
    assert explanation.result.model == "bengali" and explanation.regions == []
    assert "পরীক্ষার" in [word.text for word in explanation.ocr_words]


@pytest.mark.parametrize("name", ["client", "http_client"])
def test_a_servers_stages_give_the_same(request, whole, name):
    remote = request.getfixturevalue(name).explain(STORM, TEXT, samples=FEW)
    assert remote.ocr_lines == whole.ocr_lines
    for part in ("words", "ocr_words", "regions"):
        assert weights(getattr(remote, part)) == pytest.approx(weights(getattr(whole, part)), abs=1e-4)


def test_a_servers_lexicon_is_used_too(client):
    probabilities = client.explain(text=CAPTION, samples=FEW).result.probabilities
    assert probabilities == pytest.approx(client.predict(text=CAPTION).probabilities, abs=1e-5)


def test_a_bad_post_is_refused(pipeline):
    with pytest.raises(PostError, match="not a readable JPEG"):
        pipeline.explain(b"junk", "hi")


def test_samples_are_not_held_in_memory(topics_model):
    def peak(samples):
        tracemalloc.start()
        pipeline.explain(STORM, ocr_text="", samples=samples)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    with Pipeline(topics_model.folder) as pipeline:
        assert peak(400) < peak(100) + 10e6  # 300 more images would be 45 MB


def test_the_page_is_self_contained_and_users_text_stays_text(pipeline):
    attack = '</p><script>alert(1)</script><img src="//example.org/x">'
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(pipeline.explain(STORM, attack, ocr_text=attack, samples=FEW).to_html())
    assert not {"script", "img", "link"} & {tag for tag, _ in tags} and "".join(texts).count(attack) == 2
    assert all(found["href"].startswith(("data:", "#")) for _, found in tags if "href" in found)


def test_the_command_writes_a_page_and_prints_json(whole, tmp_path):
    page = tmp_path / "report.html"
    arguments = ["explain", "--image", STORM, "--text", TEXT, "--samples", FEW, "-o", page]
    assert json.loads(postmood(*arguments, "--json").stdout) == json.loads(json.dumps(whole.to_dict() | {"id": None}))
    assert page.read_text() == whole.to_html()
    assert "--overwrite" in postmood(*arguments).stderr
