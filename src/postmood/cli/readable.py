"""Results and explanations, for a person at a terminal."""

from postmood.core.posts import Failure, Outcome
from postmood.explanation.result import Explanation


def _verdict(probabilities: dict[str, float]) -> str:
    shares = ", ".join(f"{label} {value:.2f}" for label, value in probabilities.items())
    return f"{max(probabilities, key=probabilities.__getitem__)} ({shares})"


def readable_outcome(outcome: Outcome) -> str:
    heading = "" if outcome.id is None else f"{outcome.id}: "
    if isinstance(outcome, Failure):
        return f"{heading}error: {outcome.error}"
    lines = [heading + _verdict(outcome.probabilities)]
    if outcome.ocr_text:
        lines.append(f"  text in the image: {' / '.join(outcome.ocr_text.splitlines())}")
    for name, alone in (("image", outcome.image_alone), ("text", outcome.text_alone)):
        if alone:
            lines.append(f"  the {name} alone: {_verdict(alone)}")
    return "\n".join(lines + [f"  warning: {warning}" for warning in outcome.warnings])


def readable_explanation(explanation: Explanation) -> str:
    lines, label = [readable_outcome(explanation.result)], explanation.result.label
    for name, words in (("words", explanation.words), ("words in the image", explanation.ocr_words)):
        if top := explanation.strongest(words):
            lines.append(f"  {name}, for {label}: {', '.join(f'{word} {weight:+.2f}' for word, weight in top)}")
    return "\n".join(lines)
