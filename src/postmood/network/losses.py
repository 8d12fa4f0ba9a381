"""CoDe's exclusive and soft contrastive losses (the paper's Eqs. 7-9)."""

import torch
from torch import Tensor
from torch.nn import functional as F

SIGMA = 0.1
TAU = 0.07


def exclusive_loss(shared_projector: Tensor, private_projector: Tensor) -> Tensor:
    """One modality's term of Eq. 7."""
    return F.relu(SIGMA - torch.linalg.matrix_norm(shared_projector - private_projector))


def pair_weights(label_count: int, *, ordered: bool) -> Tensor:
    """Eq. 9, as one minus the printed distance: Fig. 3 gives a pair of the same class weight 1."""
    if not ordered:
        return torch.eye(label_count)
    positions = torch.arange(label_count)
    return 1 - (positions[:, None] - positions).abs() / (label_count - 1)


def soft_contrastive_loss(shared_image: Tensor, shared_text: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Eq. 8, averaged over the batch."""
    similarity = F.normalize(shared_image.float(), dim=1) @ F.normalize(shared_text.float(), dim=1).T / TAU
    weighted = similarity + weights[labels][:, labels].log()
    return (similarity.logsumexp(1) - weighted.logsumexp(1)).mean()
