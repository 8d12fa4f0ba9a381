import json
from dataclasses import replace

from postmood import Explanation, Result
from postmood.explanation.result import OcrLine, Region, Word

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
    picture=b"\xff\xd8",
)


def test_it_survives_json():
    assert Explanation.from_dict(json.loads(json.dumps(EXPLANATION.to_dict(with_picture=True)))) == EXPLANATION
    assert Explanation.from_dict(EXPLANATION.to_dict()) == replace(EXPLANATION, picture=None)
