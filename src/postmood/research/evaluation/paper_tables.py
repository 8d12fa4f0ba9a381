"""Tables 3-5 of the CoDe paper, for MVSA-Single: the published figures, and the recipes that rebuild them."""

from typing import NamedTuple


class Entry(NamedTuple):
    method: str
    accuracy: float
    weighted_f1: float
    recipes: tuple[str, ...] | None = None
    """None for a method that is only quoted."""


ATT = Entry("Att", 74.50, 73.86, ("att",))
CODE = Entry("CoDe", 76.94, 76.34, ())
_SWIN = Entry("Swin-T", 64.89, 63.94, ("swin",))
_BERT = Entry("BERT", 71.11, 69.70, ("bert",))

TABLES = {
    "Table 3: comparison": [
        Entry("ResNet-50", 64.67, 61.55, ("resnet50",)),
        Entry("ViT", 63.78, 62.26, ("vit",)),
        _SWIN,
        Entry("CNN", 68.19, 55.90, ("cnn",)),
        Entry("BiLSTM", 70.12, 65.06, ("bilstm",)),
        _BERT,
        Entry("MultiSentiNet", 69.84, 69.84),
        Entry("HSAN", 69.88, 66.90),
        Entry("CoMN", 70.51, 70.01),
        Entry("MVAN", 72.98, 71.39),
        Entry("MGNNS", 73.77, 72.70),
        Entry("CLMLF, its own encoders", 75.33, 73.46),
        Entry("MVCN, its own encoders", 76.06, 74.55),
        Entry("Concat", 73.17, 72.41, ("concat",)),
        ATT,
        Entry("CLMLF", 75.61, 74.79, ("clmlf",)),
        Entry("MVCN", 75.83, 75.33),
        CODE,
    ],
    "Table 4: ablations": [
        _SWIN._replace(method="image only"),
        _BERT._replace(method="text only"),
        ATT._replace(method="without either module"),
        Entry("without completion", 75.39, 74.25, ("no-completion",)),
        Entry("without the contrastive loss", 76.05, 75.55, ("no-contrastive",)),
        Entry("without decomposition", 76.27, 75.89, ("no-decomposition",)),
        CODE,
    ],
    "Table 5: with OCR text": [
        Entry("Swin-T + OCR", 67.85, 66.92, ("swin", "with-ocr")),
        Entry("BERT + OCR", 73.39, 72.65, ("bert", "with-ocr")),
        Entry("Concat + OCR", 73.67, 72.99, ("concat", "with-ocr")),
        Entry("Att + OCR", 74.94, 74.25, ("att", "with-ocr")),
        Entry("CLMLF + OCR", 75.61, 74.93, ("clmlf", "with-ocr")),
        Entry("MVCN + OCR", 76.05, 75.53),
        CODE,
    ],
}
