"""Features for an imagined photo of a sentence, so that sentences alone can train a decoder.

A linear regression, fitted on the pairs, predicts a photo's features from the embeddings of its
caption's words. Noise as large as the regression's own error is added, so the decoder learns to
trust a photo no further than real photos deserve.
"""

import torch
from torch import Tensor, nn

_RIDGE = 1000  # As if so many more captions had shown no relation between different directions.


class StandIn(nn.Module):
    regression: Tensor
    offset: Tensor
    noise: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("regression", torch.eye(width))
        self.register_buffer("offset", torch.zeros(width))
        self.register_buffer("noise", torch.ones(width))

    def fit(self, captions: Tensor, photos: Tensor) -> None:
        """Both are [pairs, width], along the same axes. Ridge regression, towards a diagonal."""
        mean = captions.mean(0)
        x, y = captions - mean, photos - photos.mean(0)
        variances = x.square().mean(0) + 1e-8
        diagonal = ((x * y).mean(0) / variances).diag()
        gram = x.T @ x + _RIDGE * variances.diag()
        self.regression.copy_(diagonal + torch.linalg.solve(gram, x.T @ (y - x @ diagonal)))
        self.offset.copy_(photos.mean(0) - mean @ self.regression)
        self.noise.copy_((y - x @ self.regression).std(0, correction=0))

    def forward(self, captions: Tensor) -> Tensor:
        return captions @ self.regression + self.offset + self.noise * torch.randn_like(captions)
