"""Up-Down (Anderson et al. 2018): one LSTM chooses where to look, and a second one writes."""

import torch
from torch import Tensor, nn

from zhcap.config import Count
from zhcap.decoders.attending import AttendingDecoder, AttendingSettings
from zhcap.decoders.attention import SoftAttention, weigh
from zhcap.decoders.base import Sizes, Tensors, for_each_hypothesis
from zhcap.networks.layers import Regions, real_mean


class UpDownSettings(AttendingSettings):
    attention: Count = 128


class UpDown(AttendingDecoder):
    settings_type = UpDownSettings

    def __init__(self, settings: UpDownSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes, lstms=2)
        width, hidden = settings.width, settings.hidden
        self.attention_lstm = nn.LSTMCell(hidden + width + settings.embedding, hidden)
        self.attention = SoftAttention(width, hidden, settings.attention)
        self.language_lstm = nn.LSTMCell(width + hidden, hidden)

    def remember(self, regions: Regions) -> Tensors:
        features = regions.features
        return real_mean(features, regions.real), features, self.attention.keys(features)

    def core(
        self, word: Tensor, padding: Tensor, memory: Tensors, state: Tensors
    ) -> tuple[Tensor, Tensors]:
        h1, c1, h2, c2 = state
        mean = for_each_hypothesis(memory[0], word.shape[0])
        h1, c1 = self.attention_lstm(torch.cat([h2, mean, word], 1), (h1, c1))
        attended, weights = self.attend(h1, padding, memory[1:])
        h2, c2 = self.language_lstm(torch.cat([attended, h1], 1), (h2, c2))
        return h2, (h1, c1, h2, c2, weights.flatten(0, 1))

    def attend(self, query: Tensor, padding: Tensor, memory: Tensors) -> tuple[Tensor, Tensor]:
        """The attended feature [R, width], and the weights [B, R / B, N]."""
        features, keys = memory
        weights = self.attention(query, keys, padding).softmax(-1)
        return weigh(weights, features), weights
