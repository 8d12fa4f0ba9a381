"""CoDe's exclusive and soft contrastive losses (the paper's Eqs. 7-9), and CLMLF's contrastive ones."""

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
    similarity = _similarities(shared_image, shared_text)
    weighted = similarity + weights[labels][:, labels].log()
    return (similarity.logsumexp(1) - weighted.logsumexp(1)).mean()


def label_contrastive_loss(representations: Tensor, labels: Tensor) -> Tensor:
    """CLMLF's label-based loss: each post is drawn to the batch's other posts with its label."""
    others = ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    log_shares = _similarities(representations, representations).masked_fill(~others, -1e4).log_softmax(1)
    alike = (labels[:, None] == labels) & others
    return -(log_shares * alike).sum() / alike.sum().clamp(min=1)


def data_contrastive_loss(representations: Tensor, augmented: Tensor) -> Tensor:
    """CLMLF's data-based loss: each post is drawn to its own augmented copy."""
    return -_similarities(representations, augmented).log_softmax(1).diagonal().mean()


def _similarities(rows: Tensor, columns: Tensor) -> Tensor:
    # Divided by so small a temperature, bfloat16's rounding would be as large as the loss.
    with torch.autocast(rows.device.type, enabled=False):
        return F.normalize(rows.float(), dim=1) @ F.normalize(columns.float(), dim=1).T / TAU
