"""Results and explanations, for a person at a terminal."""

import re

from postmood.core.posts import Failure, Outcome
from postmood.explanation.result import Explanation
from postmood.files.cells import is_blank
from postmood.files.names import Record
from postmood.files.result_columns import as_text

# A terminal would obey these, and a post may hold any of them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _verdict(probabilities: dict[str, float]) -> str:
    shares = ", ".join(f"{label} {value:.2f}" for label, value in probabilities.items())
    return f"{max(probabilities, key=probabilities.__getitem__)} ({shares})"


def readable_outcome(outcome: Outcome, columns: Record | None = None) -> str:
    """`columns` are the user's own, which are shown under the result."""
    cells = [f"  {name}: {_one_line(as_text(cell))}" for name, cell in (columns or {}).items() if not is_blank(cell)]
    return _CONTROL.sub("\ufffd", "\n".join(_lines(outcome) + cells))


def _one_line(text: str) -> str:
    return " / ".join(text.splitlines())


def _lines(outcome: Outcome) -> list[str]:
    heading = "" if outcome.id is None else f"{outcome.id}: "
    if isinstance(outcome, Failure):
        return [f"{heading}error: {outcome.error}"]
    lines = [heading + _verdict(outcome.probabilities)]
    if outcome.ocr_text:
        lines.append(f"  text in the image: {_one_line(outcome.ocr_text)}")
    for name, alone in (("image", outcome.image_alone), ("text", outcome.text_alone)):
        if alone:
            lines.append(f"  the {name} alone: {_verdict(alone)}")
    return lines + [f"  warning: {warning}" for warning in outcome.warnings]


def readable_explanation(explanation: Explanation) -> str:
    lines, label = [readable_outcome(explanation.result)], explanation.result.label
    for name, words in (("words", explanation.words), ("words in the image", explanation.ocr_words)):
        if top := explanation.strongest(words):
            lines.append(f"  {name}, for {label}: {', '.join(f'{word} {weight:+.2f}' for word, weight in top)}")
    return "\n".join(lines)
