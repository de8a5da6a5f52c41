"""The bridge that lets sentences stand in for photos, when both come from SigLIP 2.

A photo's embedding lies far from its sentence's, even though the two are matched. Both are
therefore reduced to the directions in which the training sentences vary, and given to the
decoder twice: as they are, with noise added to a sentence (CapDec), and as a weighted mean of
the training sentences nearest to them (DeCap).

A photo like the training photos skips all this, and the decoder reads its own embedding.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from zhcap.config import BridgeSettings

MAX_MEMORY = 50_000  # Sentences; each costs time for every photo.


class Bridge(nn.Module):
    """Embeddings [B, D] → features [B, D + 2·width], of which one route's part is zero."""

    basis: Tensor  # [D, width]
    memory: Tensor  # [sentences, width]
    photo_mean: Tensor
    whitening: Tensor
    familiar_below: Tensor

    def __init__(self, settings: BridgeSettings, state: dict[str, Tensor]) -> None:
        super().__init__()
        self.settings = settings
        for name, value in state.items():
            self.register_buffer(name, value.half().float() if value.ndim > 1 else value)

    def forward(self, photos: Tensor) -> Tensor:
        photos = normalize(photos)
        familiar = (self.mahalanobis(photos) < self.familiar_below).float()[:, None]
        text_route = self.through_text(photos @ self.basis)
        return torch.cat([familiar * photos, (1 - familiar) * text_route], 1)

    def mahalanobis(self, photos: Tensor) -> Tensor:
        """The Mahalanobis distance from the training photos."""
        return ((photos - self.photo_mean) @ self.whitening).square().sum(1).sqrt()

    def through_text(self, reduced: Tensor, own_row: Tensor | None = None) -> Tensor:
        direction = normalize(reduced)
        settings = self.settings
        temperature = settings.photo_temperature if own_row is None else settings.temperature
        affinity = (direction / temperature) @ self.memory.T
        if own_row is not None:  # A real photo will not find its own sentence in the memory.
            affinity[own_row >= 0, own_row[own_row >= 0]] = -1e4
        nearest = normalize(affinity.softmax(1) @ self.memory)
        return torch.cat([direction, settings.projected * nearest], 1)

    def stand_in(self, reduced: Tensor, own_row: Tensor) -> Tensor:
        """The text route's features for an imagined photo of each sentence."""
        noise = (
            normalize(torch.randn_like(reduced)) * (reduced.shape[1] / self.settings.width) ** 0.5
        )
        return self.through_text(normalize(reduced) + self.settings.noise * noise, own_row)


def text_basis(sentences: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """The mean of unit embeddings [N, D], and their leading principal directions."""
    mean = sentences.mean(0)
    variances, directions = torch.linalg.eigh((sentences - mean).T @ (sentences - mean))
    # A few sentences vary in only a few directions; in the rest, a photo would be all noise.
    width = max(1, min(width, int((variances > 1e-3 * variances[-1]).sum())))
    return mean, directions[:, -width:].contiguous()


def photo_distribution(photos: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of unit embeddings [N, D], and the matrix that whitens them."""
    mean = photos.sum(0) / max(1, len(photos))
    covariance = (photos - mean).T @ (photos - mean) / max(1, len(photos))
    variances, directions = torch.linalg.eigh(covariance)
    # Few photos leave most directions unmeasured, so they get a higher floor.
    return mean, directions / (variances.clamp(min=0) + 0.01 / max(1, len(photos))).sqrt()
