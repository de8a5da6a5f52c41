"""The open-vocabulary tagger: calibrated probabilities from SigLIP 2's cosines.

Every concept is scored by its text embedding, with weights that all concepts of a kind share, so
one that has no training photo is still recognised. Those that have photos add a linear probe.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from zhcap.pretrained import pooling_head

_WIDTH = 768
_SCALE = 100  # About SigLIP's own temperature, so that the weights on cosines start near 1.
_TINY = 1e-6


class RegionHead(nn.Module):
    """SigLIP 2's pooling head, attending to one region alone.

    That gives the embedding of a photo that showed nothing else, which can be compared with a
    word. The attention weight is 1, so the value and output projections merge into one.
    """

    def __init__(self) -> None:
        super().__init__()
        self.attend = nn.Linear(_WIDTH, _WIDTH)
        self.layernorm = nn.LayerNorm(_WIDTH, 1e-6)
        self.fc1, self.fc2 = nn.Linear(_WIDTH, 4 * _WIDTH), nn.Linear(4 * _WIDTH, _WIDTH)
        self.requires_grad_(False)

    def load_pretrained(self) -> None:
        stored = pooling_head()

        def layer(name: str) -> list[Tensor]:
            return [torch.tensor(stored[f"{name}{part}"]) for part in ("weight", "bias")]

        value, value_bias = (part.chunk(3)[2] for part in layer("attention.in_proj_"))
        out, out_bias = layer("attention.out_proj.")
        merged = [out @ value, out @ value_bias + out_bias]
        values = [*merged, *layer("layernorm."), *layer("mlp.fc1."), *layer("mlp.fc2.")]
        for own, pretrained in zip(self.parameters(), values, strict=True):
            own.copy_(pretrained)

    def forward(self, regions: Tensor) -> Tensor:
        attended = self.attend(regions)
        hidden = functional.gelu(self.fc1(self.layernorm(attended)), approximate="tanh")
        return functional.normalize(attended + self.fc2(hidden), dim=-1)


class Tagger(nn.Module):
    photo_mean: Tensor
    whitening: Tensor
    log_count: Tensor  # How often the sentences without photos name each concept.

    def __init__(self, concepts: int, kinds: int, width: int) -> None:
        super().__init__()
        self.head = RegionHead()
        self.register_buffer("photo_mean", torch.zeros(_WIDTH))
        self.register_buffer("whitening", torch.zeros(_WIDTH, width))
        # The last row of each per-concept table serves the concepts that users add later.
        self.register_buffer("log_count", torch.zeros(concepts + 1))
        self.probe, self.main_probe = (nn.Linear(width, concepts + 1) for _ in range(2))
        # Weights on the cues, which `score` lists: those that all kinds share, and each kind's own.
        self.main_shared = nn.Parameter(torch.tensor([0.9, 0.3, -0.3, 0.0, 0.0]))
        self.shared = nn.Parameter(torch.tensor([0.1, 0.6, -0.1, 0.6, -8.0, 0.4, 1.8]))
        self.main_by_kind, self.by_kind = (nn.Parameter(torch.zeros(kinds, n)) for n in (5, 7))
        self.no_winner = nn.Parameter(torch.zeros(3))
        for weight in (*self.probe.parameters(), *self.main_probe.parameters()):
            nn.init.zeros_(weight)
        self.probe_gain = width**-0.5

    def measure(self, pooled: Tensor) -> None:
        """PCA, half whitened: the faint directions count for more, but not as much as the rest."""
        photos = functional.normalize(pooled)
        self.photo_mean.copy_(photos.mean(0))
        centred = photos - self.photo_mean
        variances, directions = torch.linalg.eigh(centred.T @ centred / len(photos))
        variances, width = variances.clamp(min=_TINY), self.whitening.shape[1]
        scales = variances[-width:] ** -0.25
        scales /= (variances[-width:] * scales**2).mean().sqrt()
        self.whitening.copy_((directions[:, -width:] * scales).half())

    def start_new_concepts(self, first: int) -> None:
        """Those from `first` on are as yet known by their embeddings alone."""
        for table in (self.log_count, *self.probe.parameters(), *self.main_probe.parameters()):
            table.data[first:] = 0

    def reduce(self, pooled: Tensor) -> Tensor:
        """[B, 768] → [B, width]: what the probes and the decoder read of a photo."""
        return (functional.normalize(pooled) - self.photo_mean) @ self.whitening

    def match(self, regions: Tensor, embeddings: Tensor) -> Tensor:
        """[B, C]: the most that each concept wins of any one region, as a log softmax.

        Concepts compete for a region, so look-alikes do not all count as present.
        """
        cosines = self.head(regions[..., :-4]) @ embeddings.T
        return (_SCALE * cosines).log_softmax(2).amax(1) + 6

    def score(
        self,
        pooled: Tensor,
        local: Tensor,
        embeddings: Tensor,
        kinds: Tensor,
        contests: Tensor,
        lineages: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Presence logits and `main` probabilities [B, C]. `local` is from `match`."""
        whole = _SCALE * functional.normalize(pooled) @ embeddings.T
        whole = whole - whole.mean(1, keepdim=True)
        # Hubness: some concepts are a little like every photo.
        usual = _SCALE * embeddings @ self.photo_mean
        rows = torch.arange(len(embeddings), device=kinds.device).clamp(max=len(self.log_count) - 1)
        cues = [whole, local, usual - usual.mean(), self.log_count[rows], torch.ones_like(usual)]
        photos = self.reduce(pooled) * self.probe_gain

        weights = self.main_shared + self.main_by_kind[kinds] / 4
        odds = (_weigh(cues, weights) + self.main_probe(photos)[:, rows]).clamp(max=60).exp()
        totals = odds @ contests + self.no_winner.exp()
        shares = odds * ((1 / totals) @ contests.T)
        # Hierarchical softmax: a concept wins whenever any kind of it does.
        terms = lineages[:, 1].expand(len(shares), -1)
        main = torch.zeros_like(shares).scatter_add(1, terms, shares[:, lineages[:, 0]])

        cues += [(main.detach() + 1e-3).log() + 7, main.detach()]
        weights = self.shared + self.by_kind[kinds] / 4
        return _weigh(cues, weights) + self.probe(photos)[:, rows], main

    def forward(self, pooled: Tensor, regions: Tensor, *table: Tensor) -> tuple[Tensor, ...]:
        """The reduced photos, and `present` and `main` [B, C]."""
        logits, main = self.score(pooled, self.match(regions, table[0]), *table)
        return self.reduce(pooled), logits.sigmoid(), main.clamp(max=1)


def _weigh(cues: list[Tensor], weights: Tensor) -> Tensor:
    """The sum of the cues, each [B, C] or [C], by each concept's weights [C, cues]."""
    terms = [cue * weight for cue, weight in zip(cues, weights.unbind(1), strict=True)]
    terms.sort(key=lambda term: term.ndim)  # The small ones are summed before they are broadcast.
    return sum(terms[1:], terms[0])
