"""The weight-controlled matcher (Zhang), read as the similarity filtration of Diao et al. 2021
over the cross attention of Lee et al. 2018."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, normalize

from zhcap.config import MatcherSettings
from zhcap.networks.layers import RegionProjection, Standardize, real_mean, run_recurrent

_SHARPNESS = 9  # The softmax's inverse temperature.


class Photos(NamedTuple):
    regions: Tensor  # [B, N, D], unit vectors
    padding: Tensor  # [B, N]
    whole: Tensor  # [B, D]


class Sentences(NamedTuple):
    """The words of all S sentences lie end to end, so none is padding."""

    words: Tensor  # [W, D], unit vectors
    owner: Tensor  # [W], the sentence of each word
    whole: Tensor  # [S, D]


class PhotoSide(nn.Module):
    def __init__(self, settings: MatcherSettings, channels: int) -> None:
        super().__init__()
        self.project = RegionProjection(channels, settings.width, settings.dropout)
        self.whole = nn.Linear(settings.width, settings.width)

    def forward(self, stored: Tensor) -> Photos:
        features, _, real, padding = self.project(stored)
        whole = self.whole(real_mean(features, real))
        return Photos(normalize(features, dim=2), padding, normalize(whole))


class BidirectionalGru(nn.Module):
    """Token numbers [S, T] → the mean of both directions' states [S, T, D]."""

    def __init__(self, settings: MatcherSettings, vocabulary: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.Embedding(vocabulary, settings.embedding), nn.Dropout(settings.dropout)
        )
        self.onward, self.backward = (
            nn.GRU(settings.embedding, settings.width, batch_first=True) for _ in "ob"
        )

    def forward(self, tokens: Tensor, real: Tensor) -> Tensor:
        # Each sentence is reversed within its own length, so neither direction starts on padding.
        places = torch.arange(tokens.shape[1], device=tokens.device)
        mirror = (real.sum(1, keepdim=True) - 1 - places).clamp(min=0)
        onward = run_recurrent(self.onward, self.embed(tokens))
        backward = run_recurrent(self.backward, self.embed(tokens.gather(1, mirror)))
        states: Tensor = onward + backward.gather(1, mirror[:, :, None].expand_as(backward))
        return states / 2


class PretrainedWords(nn.Module):
    """A frozen text encoder's states [S, T, C] → [S, T, D]."""

    def __init__(self, settings: MatcherSettings, channels: int) -> None:
        super().__init__()
        self.network = nn.Sequential(
            nn.Dropout(settings.dropout),
            nn.Linear(channels, 2 * settings.width),
            nn.ReLU(),
            nn.Linear(2 * settings.width, settings.width),
        )

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        words: Tensor = self.network(states)
        return words


class TextSide(nn.Module):
    def __init__(self, settings: MatcherSettings, size: int) -> None:
        """`size` is that of the vocabulary, or the width of the pretrained encoder."""
        super().__init__()
        self.read = (BidirectionalGru if settings.words == "gru" else PretrainedWords)(
            settings, size
        )
        self.whole = nn.Linear(settings.width, settings.width)

    def forward(self, tokens: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """Words [S, T, D] and whole sentences [S, D]."""
        words = self.read(tokens, real)
        return normalize(words, dim=2), normalize(self.whole(real_mean(words, real)))


class WeightControl(nn.Module):
    """Scores every photo against every sentence, [B, S], between 0 and 1."""

    def __init__(self, settings: MatcherSettings) -> None:
        super().__init__()
        self.weighting = settings.weighting
        self.local, self.whole = (nn.Linear(settings.width, settings.similarity) for _ in "lw")
        if self.weighting != "mean":
            self.gate, self.gate_norm = nn.Linear(settings.similarity, 1), nn.BatchNorm1d(1)
        self.score = nn.Linear(settings.similarity, 1)
        for layer in (self.local, self.whole, self.score):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)  # A random bias would outweigh the small inputs.

    def forward(self, *parts: Tensor) -> Tensor:
        photos, sentences = Photos(*parts[:3]), Sentences(*parts[3:])
        local = self.local((self.attend(photos, sentences.words) - sentences.words).square())
        whole = self.whole((photos.whole[:, None] - sentences.whole).square())
        vectors = normalize(torch.cat([local, whole], 1), dim=2)  # [B, W + S, similarity]
        numbers = torch.arange(sentences.whole.shape[0], device=vectors.device)
        belongs = (torch.cat([sentences.owner, numbers])[:, None] == numbers).float()

        # Equation 2. The score's layer is linear, so it can be applied before the sum.
        weights, votes = self.weights(vectors), (vectors @ self.score.weight.T)[..., 0].float()
        with torch.autocast(vectors.device.type, enabled=False):
            total = (weights * votes) @ belongs
            if self.weighting != "unnormalized":
                total = total / (weights @ belongs + 1e-8)
        return (total + self.score.bias).sigmoid()

    def attend(self, photos: Photos, words: Tensor) -> Tensor:
        """Cross attention: each word's weighted sum of each photo's regions, [B, W, D]."""
        cosines = leaky_relu(words @ photos.regions.mT, 0.1)
        weights = (_SHARPNESS * cosines + photos.padding[:, None]).softmax(2)
        return normalize(weights @ photos.regions, dim=2)

    def weights(self, vectors: Tensor) -> Tensor:
        """Equation 1: sigmoid(BatchNorm(linear)), one weight for each similarity vector."""
        if self.weighting == "mean":
            return torch.ones_like(vectors[..., 0], dtype=torch.float32)
        logits: Tensor = self.gate_norm(self.gate(vectors).float().mT)
        return logits[:, 0].sigmoid()


class TunedTower(nn.Module):
    """One of SigLIP 2's embeddings, with a small learnt correction. The paper has none."""

    def __init__(self, width: int, settings: MatcherSettings) -> None:
        super().__init__()
        self.standardize = Standardize(width)
        self.correct = nn.Sequential(
            nn.Dropout(settings.tower_dropout), nn.Linear(width, width, bias=False)
        )
        nn.init.zeros_(self.correct.get_parameter("1.weight"))

    def forward(self, embeddings: Tensor) -> Tensor:
        centred = normalize(embeddings - self.standardize.centre)
        return normalize(centred + self.correct(self.standardize(embeddings)) / centred.shape[1])


class Matcher(nn.Module):
    def __init__(self, settings: MatcherSettings, channels: int, text_size: int) -> None:
        super().__init__()
        self.photos = PhotoSide(settings, channels)
        self.text = TextSide(settings, text_size)
        self.compare = WeightControl(settings)

    def forward(self, regions: Tensor, tokens: Tensor, real: Tensor) -> Tensor:
        words, whole = self.text(tokens, real)
        sentences = Sentences(words[real], real.nonzero()[:, 0], whole)
        scores: Tensor = self.compare(*self.photos(regions), *sentences)
        return scores
