import json
import re
from dataclasses import replace

import pytest
from PIL import Image

from postmood import Explanation, Result
from postmood.explanation.result import OcrLine, Region, Word
from tests.helpers import encoded

SHARES = {"positive": 0.75, "negative": 0.25}
WEIGHTS = {"positive": 0.2, "negative": -0.2}
SQUARE = [(0.0, 0.0), (1.0, 0.0), (1.0, 0.5), (0.0, 0.5)]
EXPLANATION = Explanation(
    result=Result(7, "positive", SHARES, "SALE", "base", ["a warning"], SHARES, SHARES),
    text="so good",
    samples=16,
    seed=0,
    words=[Word("good", 3, 7, WEIGHTS)],
    ocr_words=[Word("SALE", 0, 4, WEIGHTS)],
    regions=[Region([SQUARE], WEIGHTS)],
    ocr_lines=[OcrLine("SALE", SQUARE)],
    image_alone=SHARES,
    text_alone=SHARES,
    consistent=1.0,
    discrepant=-0.5,
    heat_map=[[0.0, 0.1], [0.2, 0.3]],
    picture=encoded(Image.new("RGB", (8, 8)), "JPEG"),
)


def test_it_survives_json():
    assert Explanation.from_dict(json.loads(json.dumps(EXPLANATION.to_dict(with_picture=True)))) == EXPLANATION
    assert Explanation.from_dict(EXPLANATION.to_dict()) == replace(EXPLANATION, picture=None)


def depths(page, kind):
    return re.findall(rf'<g class="{kind}">.*?<path class="(.+?)"', page, re.DOTALL)


def test_an_image_that_hardly_matters_gets_no_colour():
    faint = [Region([SQUARE], {"positive": 0.003})]
    page = replace(EXPLANATION, regions=faint, heat_map=[[0.0, 0.01], [0.02, -0.01]]).to_html()
    assert depths(page, "regions") == depths(page, "patches") == []
    assert "None of the regions matters" in page and "None of the patches matters" in page


@pytest.mark.parametrize(
    ("weight", "log_odds", "tint"), [(0.05, 0.251, "for depth-2"), (-0.15, -1.099, "against depth-3")]
)
def test_words_regions_and_patches_share_one_scale(weight, log_odds, tint):
    """From a probability of 0.75, each fall in log-odds is the same as its weight."""
    weights = {"positive": weight}
    parts = {"words": [Word("good", 3, 7, weights)], "regions": [Region([SQUARE], weights)], "heat_map": [[log_odds]]}
    page = replace(EXPLANATION, **parts).to_html()
    assert depths(page, "regions") == depths(page, "patches") == [tint]
    assert f'<mark class="{tint}" title="{100 * weight:+.0f} points">good' in page


def test_the_heat_map_and_codes_two_parts_are_folded_away():
    shown, folded = EXPLANATION.to_html().split('<details class="card" id="inside">')
    assert "Heat map" not in shown and "Heat map" in folded
    assert re.findall(r'leans towards <span class="badge" data-label="(\w+)"', folded) == ["positive", "negative"]
