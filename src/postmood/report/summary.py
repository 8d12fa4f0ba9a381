"""What a report shows, gathered in one pass and in flat memory."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from postmood.core.posts import ByLabel
from postmood.report.results import Scored
from postmood.report.timeline import Timeline

SHOWN_POSTS = 6
_MOST_CAUSES, _SHOWN_IDS = 20, 5
_ENDS = ("negative", "positive")
# What differs between two failures of one cause: the image's name or place, the value, and measured amounts.
_PARTICULARS = re.compile(
    r"^image \d+ of \d+: |(?<=the image) (?!is |has |file ).*(?=: [^:]*$)|(?<=the image file) .*(?= is empty)"
    r"| \(\w+://.*\)(?=;)|, not .*| \(at byte \d+\)|(?<=damaged): .*|(?<=valid JSON): .*",
    re.DOTALL,
)


class Leaders:
    """The posts with the highest scores so far. Copies of one post count once, or a repost would fill the list."""

    def __init__(self) -> None:
        self._scored: list[tuple[float, Scored]] = []

    def add(self, score: float, post: Scored) -> None:
        if len(self._scored) == SHOWN_POSTS and score <= self._scored[-1][0]:
            return
        if post.text or post.ocr_text or post.images:
            content = post.text, post.ocr_text, post.images
            if any((other.text, other.ocr_text, other.images) == content for other in self.posts):
                return
        self._scored = sorted([*self._scored, (score, post)], key=lambda pair: -pair[0])[:SHOWN_POSTS]

    @property
    def posts(self) -> list[Scored]:
        return [post for _, post in self._scored]


@dataclass
class Cause:
    example: str
    count: int = 0
    ids: list[str] = field(default_factory=list)


class Summary:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.counts: Counter[str] = Counter()
        """Every label is here, in the model's order, even if no post has it."""
        self.models: Counter[str] = Counter()
        self.causes: dict[str, Cause] = {}
        self.surest: dict[str, Leaders] = defaultdict(Leaders)
        self.disagreeing = Leaders()
        self.with_both = self.disagreements = 0
        self.has_posts = False
        """Whether the file holds the posts themselves, and not only their results."""

    @property
    def failed(self) -> int:
        return sum(cause.count for cause in self.causes.values())

    @property
    def featured_labels(self) -> list[str]:
        """The two ends of sentiment, or every label of a model for something else."""
        ends = [label for end in _ENDS for label in self.counts if label.casefold() == end]
        return ends if len(ends) == len(_ENDS) else [label for label, count in self.counts.most_common(12) if count]

    def add(self, post: Scored) -> None:
        self.has_posts |= bool(post.text or post.images)
        if post.error:
            self._add_failure(post)
            return
        for label in post.probabilities:
            self.counts[label] += label == post.label
        self.models[post.model] += 1
        self.surest[post.label].add(post.probabilities[post.label], post)
        self.timeline.add(post.columns, post.label)
        if post.image_alone and post.text_alone:
            self.with_both += 1
            if _disagree(post):
                self.disagreements += 1
                self.disagreeing.add(min(max(post.image_alone.values()), max(post.text_alone.values())), post)

    def _add_failure(self, post: Scored) -> None:
        name = re.sub(r"(?<=has )\d[\d,]*", "too many", _PARTICULARS.sub("", post.error))
        name = re.sub(r"^(line|item) \d+", "a row", name)
        if name not in self.causes and len(self.causes) >= _MOST_CAUSES:
            name = "other causes"
        cause = self.causes.setdefault(name, Cause(post.error))
        cause.count += 1
        cause.ids = [*cause.ids, post.id][:_SHOWN_IDS]


def likeliest(probabilities: ByLabel) -> str:
    return max(probabilities, key=probabilities.__getitem__)


def _disagree(post: Scored) -> bool:
    """For sentiment, a neutral half does not count as disagreeing."""
    halves = {likeliest(alone).casefold() for alone in (post.image_alone, post.text_alone)}
    is_sentiment = {label.casefold() for label in post.probabilities}.issuperset(_ENDS)
    return halves == set(_ENDS) if is_sentiment else len(halves) > 1
