"""A labelled post, and a set of them."""

from collections import Counter
from dataclasses import dataclass, replace

from postmood.core.errors import PostmoodError
from postmood.core.posts import Post

SENTIMENTS = ["positive", "neutral", "negative"]
TRAIN, VALIDATION, TEST = SPLITS = ("train", "validation", "test")
SPLIT_NAMES = {name: name for name in SPLITS} | {"training": TRAIN, "testing": TEST}
SPLIT_NAMES |= dict.fromkeys(("valid", "val", "dev"), VALIDATION)


@dataclass(frozen=True)
class Example:
    """`image_label` and `text_label` say what each modality expresses alone, where that is known."""

    post: Post
    label: str
    image_label: str | None = None
    text_label: str | None = None
    split: str | None = None
    source: str | None = None
    """Its file's name, in a data set that is a folder of files."""

    @property
    def is_discrepant(self) -> bool | None:
        return None if None in (self.image_label, self.text_label) else self.image_label != self.text_label


@dataclass(frozen=True)
class Dataset:
    name: str
    examples: list[Example]
    scale: list[str] | None = None
    """The labels in order, if they are known to form a scale."""
    test_share: float = 0.1
    """For a split that is made, not given."""

    def part(self, *splits: str | None) -> list[Example]:
        return [example for example in self.examples if example.split in splits]

    def label_order(self, given: list[str] | None) -> tuple[list[str], bool]:
        """The labels, and whether their order is a scale."""
        counts = Counter(example.label for example in self.part(TRAIN))
        spelling = {label.casefold(): label for label in counts}
        sentiments = [spelling[label] for label in SENTIMENTS] if set(spelling) == set(SENTIMENTS) else None
        scale = given or self.scale or sentiments
        labels = scale or sorted(counts)
        if len(labels) < 2 or len(set(labels)) < len(labels):
            raise PostmoodError(f"training needs at least two labels, each named once, not {labels}")
        self.check_labels(labels)
        if unused := [label for label in labels if not counts[label]]:
            raise PostmoodError(f"no training post has the label '{unused[0]}'")
        return labels, scale is not None

    def spelled_as(self, labels: list[str]) -> "Dataset":
        """With the labels that differ from these only in case written as these are."""
        spelling = {label.casefold(): label for label in labels}

        def respelled(example: Example) -> Example:
            old = (example.label, example.image_label or "", example.text_label or "")
            label, image_label, text_label = (spelling.get(label.casefold(), label) for label in old)
            return replace(example, label=label, image_label=image_label or None, text_label=text_label or None)

        return replace(self, examples=list(map(respelled, self.examples)))

    def check_labels(self, labels: list[str]) -> None:
        for example in self.examples:
            for label in (example.label, example.image_label, example.text_label):
                if label is not None and label not in labels:
                    raise PostmoodError(
                        f"{self.name}, post {example.post.id}: the label '{label}' is not one of {labels}"
                    )
