"""Make training texts in which one post stands among words that say nothing.

A model that has seen only bare posts drifts to neutral when it meets them in a screenshot or at the end of a story.
`framed.csv` has posts among the names, dates and counts of a screenshot, and `buried.csv` among neutral sentences.
"""

import argparse
import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

from postmood.research.datasets.examples import TRAIN
from postmood.research.datasets.reading import read_dataset

FIRST_NAMES = "Sam Priya Jo Marco Amina Tom Chris Nadia Wei Elena Omar Kate Luis Yuki Ben Fatima Dan Maya Ivan Zoe"
LAST_NAMES = "Carter Nair Ruiz Khan White Rahman Chen Rossi Smith Okafor Brown Garcia Sato Miller Lee News Daily"
DATES = [
    "%I:%M %p · %b %d, %Y",
    "%I:%M %p - %d %B %Y",
    "%H:%M · %d/%m/%y",
    "%b %d",
    "%H:%M",
    "%a %I:%M %p",
    "%Hh",
    "%Mm",
]
COUNTS = ["{0} Retweets {1} Likes", "{0} Reposts {2} Quotes {1} Likes", "{1}K Views", "{0} {1} {2}", "{0} comments"]
BUTTONS = [
    "Like Reply Share",
    "Like Comment Send",
    "Follow",
    "Delivered",
    "Twitter for iPhone",
    "Translate post",
    "Post",
]
chance = random.Random(0)


def framed(text: str) -> str:
    """The text as OCR would read it in a screenshot."""
    first, last = chance.choice(FIRST_NAMES.split()), chance.choice(LAST_NAMES.split())
    moment = datetime(2015, 1, 1) + timedelta(minutes=chance.randrange(6_000_000))
    date = moment.strftime(chance.choice(DATES)).lstrip("0")
    counts = chance.choice(COUNTS).format(*(chance.randint(1, 10 ** chance.randint(1, 3)) for _ in range(3)))
    above = [(f"{first} {last}", 0.8), (f"@{first}{last[0]}".lower(), 0.7), (date, 0.15), (chance.choice(BUTTONS), 0.1)]
    below = [(date, 0.65), (counts, 0.45), (chance.choice(BUTTONS), 0.25)]
    return "\n".join(line for line, share in [*above, (text, 1), *below] if chance.random() < share)


def buried(text: str, facts: list[str]) -> str:
    sentences = chance.sample(facts, chance.randint(2, 5))
    sentences.insert(chance.randint(0, len(sentences)), text)
    return " ".join(sentence + "." * sentence[-1].isalnum() for sentence in sentences)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    output = parser.parse_args().output
    output.mkdir(parents=True, exist_ok=True)
    posts = [(one.post.text, one.label) for one in read_dataset(Path(__file__).with_name("everyday")).part(TRAIN)]
    short = [(text, label) for text, label in posts if len(text) < 80]
    facts = [text for text, label in short if label == "neutral" and text.isascii() and len(text) > 25]
    files = {
        "framed": [(framed(text), label) for text, label in chance.sample(short, 4000)],
        "buried": [(buried(text, facts), label) for text, label in chance.sample(short, 1500)],
    }
    for name, rows in files.items():
        with (output / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "label", "split"), *((*row, TRAIN) for row in rows)])
