"""CLMLF's multi-layer fusion (Li et al. 2022), with the layer counts that its authors use for MVSA-Single."""

from torch import Tensor, nn

from postmood.core.checkpoint import Manifest
from postmood.network.heads.base import MASKED, Fused, Head, Tokens

_IMAGE_LAYERS, _FUSION_LAYERS = 2, 3
_HEAD_WIDTH = 64


def _transformer(width: int, layers: int) -> nn.Module:
    heads = 1 if width % _HEAD_WIDTH else width // _HEAD_WIDTH
    # Dropout stays with the features and the classifier, as in the other heads.
    layer = nn.TransformerEncoderLayer(width, heads, 4 * width, dropout=0, activation="gelu", batch_first=True)
    return nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)


class ClmlfHead(Head):
    def __init__(self, manifest: Manifest, dropout: float = 0.0) -> None:
        super().__init__(manifest, dropout)
        width = manifest.feature_width
        self.image_layers, self.fusion_layers = _transformer(width, _IMAGE_LAYERS), _transformer(width, _FUSION_LAYERS)
        self.relevance = nn.Sequential(nn.Linear(width, width // 2), nn.GELU(), nn.Linear(width // 2, 1))
        self.output = nn.Sequential(nn.Linear(width, width), nn.GELU())

    def fuse(self, image: Tensor, text: Tokens, ocr: Tokens) -> Fused:
        tokens, mask = self.words(text, ocr).followed_by(Tokens.unpadded(self.image_layers(image)))
        tokens = self.fusion_layers(tokens, src_key_padding_mask=~mask)
        weights = self.relevance(tokens).masked_fill(~mask.unsqueeze(2), MASKED).softmax(1)
        return Fused(self.output((tokens * weights).sum(1)))
