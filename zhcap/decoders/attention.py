"""Attention over regions. `padding` [B, N] is added to logits: 0 for a region, else −∞."""

import torch
from torch import Tensor, nn

from zhcap.errors import UsageError


class SoftAttention(nn.Module):
    """Additive attention (Bahdanau et al.): wᵀ tanh(W region + U query)."""

    def __init__(self, region: int, query: int, width: int) -> None:
        super().__init__()
        self.keys = nn.Linear(region, width)  # Applied once for each photo.
        self.query = nn.Linear(query, width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, query: Tensor, keys: Tensor, padding: Tensor) -> Tensor:
        """Queries [R, H] and keys [B, N, A] → logits [B, R / B, N]."""
        queries = self.query(query).unflatten(0, (keys.shape[0], -1))
        logits: Tensor = self.score((keys[:, None] + queries[:, :, None]).tanh_())[..., 0]
        return logits + padding[:, None]


def weigh(weights: Tensor, regions: Tensor) -> Tensor:
    """Weights [B, R / B, N] and regions [B, N, C] → [R, C]."""
    return (weights @ regions).flatten(0, 1)


def split_heads(values: Tensor, heads: int) -> Tensor:
    """[B, N, heads · d] → [B, heads, N, d]"""
    return values.unflatten(2, (heads, -1)).transpose(1, 2)


def join_heads(values: Tensor) -> Tensor:
    return values.transpose(1, 2).flatten(2)


def dot_logits(queries: Tensor, keys: Tensor, padding: Tensor) -> Tensor:
    """Scaled dot products [B, heads, queries, N]."""
    return (queries * queries.shape[-1] ** -0.5) @ keys.mT + padding[:, None, None]


def require_heads(width: int, heads: int) -> None:
    if width % heads:
        raise UsageError(f"decoder.width must be a multiple of {heads} for these heads")


class SelfAttention(nn.Module):
    """LayerNorm(A + MultiHead(A)). Where the width changes, the residual is projected."""

    def __init__(self, before: int, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(before, 3 * width)
        self.output = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.residual = nn.Identity() if before == width else nn.Linear(before, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, regions: Tensor, padding: Tensor) -> Tensor:
        queries, keys, values = split_heads(self.project(regions), 3 * self.heads).chunk(3, 1)
        attended = join_heads(dot_logits(queries, keys, padding).softmax(-1) @ values)
        result: Tensor = self.norm(self.residual(regions) + self.output(attended))
        return result


class FeedForward(nn.Module):
    """LayerNorm(A + MLP(A)), the second half of a Transformer layer."""

    def __init__(self, width: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.network = nn.Sequential(
            nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width), nn.Dropout(dropout)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, regions: Tensor) -> Tensor:
        result: Tensor = self.norm(regions + self.network(regions))
        return result


def keep_top(logits: Tensor, counts: Tensor, most: int) -> Tensor:
    """Set all but the highest `counts` (at most `most`) logits of each row to −∞."""
    ranked = logits.detach().topk(most).values
    least = ranked.gather(-1, (counts - 1).expand(*ranked.shape[:-1], 1))
    return logits.masked_fill(logits < least, -torch.inf)
