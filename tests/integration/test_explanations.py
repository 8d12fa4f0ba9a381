import json
import tracemalloc
from html.parser import HTMLParser
from itertools import count

import numpy as np
import pytest
from PIL import Image

from postmood import Pipeline, PostError
from postmood.core.errors import CancelledError
from tests.helpers import CAPTION, EXAMPLES, encoded, postmood

STORM, TEXT = EXAMPLES / "storm.jpg", "Train cancelled, what a lovely day"
FEW = 16


@pytest.fixture(scope="module")
def whole(pipeline):
    return pipeline.explain(STORM, TEXT, samples=FEW, id="a")


def weights(parts, label="negative"):
    return [part.weights[label] for part in parts]


def test_verdicts_are_those_of_predict(pipeline, whole):
    assert whole.result == pipeline.predict(STORM, TEXT, id="a")
    assert whole.image_alone == pytest.approx(pipeline.predict(STORM).probabilities, abs=1e-5)
    assert whole.text_alone == pytest.approx(pipeline.predict(text=TEXT).probabilities, abs=1e-5)


def test_several_images_are_explained_as_they_are_predicted(pipeline):
    images = [STORM, EXAMPLES / "sunny.jpg"]
    explanation = pipeline.explain(images, samples=FEW)
    assert explanation.result == pipeline.predict(images)
    sides = {line.text: np.mean(line.corners, 0)[0] for line in explanation.ocr_lines}
    assert sides["I HATE MONDAYS"] < 0.5 < sides["BEST DAY EVER"]


@pytest.mark.parametrize("text", ["😍", "so very awful"])
def test_the_weights_of_a_few_words_add_up_to_what_the_text_adds(pipeline, text):
    explanation = pipeline.explain(EXAMPLES / "hills.jpg", text, samples=FEW)
    for label, probability in explanation.result.probabilities.items():
        added = probability - explanation.image_alone[label]
        assert sum(weights(explanation.words, label)) == pytest.approx(added, abs=0.01)


def test_a_long_text_is_weighed_in_the_passage_that_matters(topics_model):
    filler = "and so on " * 200
    text = f"{filler}{'great golf, more tennis, ' * 20}{filler}"
    with Pipeline(topics_model.folder) as pipeline:
        explanation = pipeline.explain(text=text, samples=FEW)
        passage = text[explanation.words[0].start : explanation.words[-1].end]
        label, rest = explanation.result.label, pipeline.predict(text=filler[:330])
        assert pipeline.predict(text=passage).probabilities[label] >= rest.probabilities[label] - 0.01
        assert explanation.result == pipeline.predict(text=text)
    assert len(explanation.words) <= 100 and "more than 100 words" in explanation.notes[0]
    assert "more than 100 words" in explanation.to_html()


def test_a_cancelled_explanation_stops(pipeline):
    checks = count()
    with pytest.raises(CancelledError):
        pipeline.explain(STORM, TEXT, samples=100_000, cancelled=lambda: next(checks) > 2)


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
    assert (explanation.result.label, word) == ("negative", "horrible") and weight > 0.2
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


def test_a_bengali_meme_is_explained_by_its_words(meme):
    with Pipeline("bengali") as pipeline:
        explanation = pipeline.explain(meme(CAPTION, "dark on a light band"), samples=FEW)
    assert "পরীক্ষার" in [word.text for word in explanation.ocr_words]


@pytest.mark.parametrize("name", ["client", "http_client"])
def test_a_servers_stages_give_the_same(request, whole, name):
    remote = request.getfixturevalue(name).explain(STORM, TEXT, samples=FEW)
    assert remote.ocr_lines == whole.ocr_lines
    for part in ("words", "ocr_words", "regions"):
        assert weights(getattr(remote, part)) == pytest.approx(weights(getattr(whole, part)), abs=1e-4)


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
    assert not {"script", "img"} & {tag for tag, _ in tags} and "".join(texts).count(attack) == 2
    assert all(found["href"].startswith(("data:", "#")) for _, found in tags if "href" in found)


def test_the_command_writes_a_page_and_prints_json(whole, tmp_path):
    page = tmp_path / "report.html"
    arguments = ["explain", "--image", STORM, "--text", TEXT, "--samples", FEW, "-o", page]
    assert json.loads(postmood(*arguments, "--json").stdout) == json.loads(json.dumps(whole.to_dict() | {"id": None}))
    assert page.read_text() == whole.to_html()
    assert "--overwrite" in postmood(*arguments).stderr
