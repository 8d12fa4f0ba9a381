"""The CoDe paper's Table 2, for any data set."""

from postmood.research.datasets.examples import SPLITS, Dataset
from postmood.research.datasets.samples import read_samples
from postmood.research.datasets.splits import with_splits
from postmood.research.evaluation.text_tables import Table


def statistics_table(dataset: Dataset) -> Table:
    """A dash stands for what cannot be known: OCR with no images, or discrepancy with no label for each modality."""
    dataset = with_splits(dataset)
    examples = dataset.examples
    samples, unreadable = read_samples(examples)
    with_ocr = [sample.example for sample in samples if sample.post.ocr_text]
    knows_ocr = any(example.post.image or example.post.ocr_text for example in examples)
    knows_discrepancy = any(example.is_discrepant is not None for example in examples)

    def share(count: int, is_known: bool) -> str:
        return f"{count} ({count / len(examples):.1%})" if is_known else "-"

    columns = {
        "data set": dataset.name,
        "total": len(examples),
        **{split: len(dataset.part(split)) for split in SPLITS},
        "OCR": share(len(with_ocr), knows_ocr),
        "discrepancy": share(sum(bool(one.is_discrepant) for one in examples), knows_discrepancy),
        "both": share(sum(bool(one.is_discrepant) for one in with_ocr), knows_ocr and knows_discrepancy),
        "unreadable": len(unreadable),
    }
    return [list(columns), list(columns.values())]
