"""What the region decoders share: projected regions, keyword fusion, and a core that steps."""

from abc import abstractmethod
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from zhcap.config import Count, Settings, Share
from zhcap.decoders.base import Decoder, Inputs, Sizes, Tensors, for_each_hypothesis
from zhcap.networks.layers import RegionProjection, Regions


class AttendingSettings(Settings):
    # No paper here has keywords. As in CNIC, they may set each LSTM's first h and c; with x
    # they are added to every word.
    fusion: Literal["visual", "x", "h", "c", "hc", "xhc"] = "visual"
    width: Count = 256  # Of a region.
    embedding: Count = 256
    hidden: Count = 256
    dropout: Share = 0.3
    region_dropout: Share = 0.3


class AttendingDecoder(Decoder):
    """A subclass supplies `remember` and `core`.

    The state is (h, c) for each LSTM, then whatever else the core carries, and last the
    attention [R, N] that chose the word, for `zhcap explain`.
    """

    reads_regions = True
    carried: ClassVar[int] = 0  # How many more vectors of the hidden width the state has.

    def __init__(self, settings: AttendingSettings, sizes: Sizes, lstms: int) -> None:
        super().__init__(settings, sizes)
        self.lstms, self.hidden = lstms, settings.hidden
        self.project = RegionProjection(sizes.region, settings.width, settings.region_dropout)
        widths = {"x": settings.embedding, "h": lstms * self.hidden, "c": lstms * self.hidden}
        self.widths = widths
        entries = settings.fusion.removeprefix("visual")
        self.keywords = nn.ModuleDict({e: nn.Linear(sizes.keywords, widths[e]) for e in entries})
        self.embed = nn.Embedding(sizes.vocabulary, settings.embedding)
        self.dropout = nn.Dropout(settings.dropout)
        # Not in the papers. This LayerNorm and the bias set by `expect` speed up learning.
        self.readout = nn.Sequential(nn.LayerNorm(settings.hidden), self.dropout)
        self.predict = nn.Linear(settings.hidden, sizes.vocabulary)
        nn.init.normal_(self.embed.weight, std=0.3)

    @abstractmethod
    def remember(self, regions: Regions) -> Tensors:
        """The per-photo tensors that `core` reads, such as attention keys."""

    @abstractmethod
    def core(
        self, word: Tensor, padding: Tensor, memory: Tensors, state: Tensors
    ) -> tuple[Tensor, Tensors]:
        """Read an embedded word [R, E]; return what predicts the next [R, H], and the state."""

    def expect(self, frequencies: Tensor) -> None:
        # Start the output bias at the log word frequencies. Otherwise the LSTMs saturate
        # to produce them.
        self.predict.bias.data.copy_(frequencies.log())

    def encode(self, inputs: Inputs) -> Tensors:
        assert inputs.regions is not None
        regions, keywords = self.project(inputs.regions), inputs.keywords
        x, h, c = (
            self.keywords[entry](keywords)
            if entry in self.keywords
            else keywords.new_zeros(keywords.shape[0], width)
            for entry, width in self.widths.items()
        )
        return x, h, c, regions.padding, *self.remember(regions)

    def begin(self, memory: Tensors) -> Tensors:
        _, h, c, padding, *_ = memory
        pairs = zip(h.chunk(self.lstms, 1), c.chunk(self.lstms, 1), strict=True)
        carried = [h.new_zeros(h.shape[0], self.hidden) for _ in range(self.carried)]
        return *(part for pair in pairs for part in pair), *carried, torch.zeros_like(padding)

    def step(self, word: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        output, state = self.core(
            self._embed(word[:, None], memory)[:, 0], memory[3], memory[4:], state[:-1]
        )
        return self.predict(self.readout(output)), state

    def forward(self, words: Tensor, memory: Tensors, real: Tensor) -> Tensor:
        photos, rows = len(memory[0]), len(words)
        embedded = self._embed(words, memory).unflatten(0, (photos, -1))
        state = tuple(for_each_hypothesis(part, rows) for part in self.begin(memory))
        # Each photo's sentences come longest first, so those that have ended can be left out.
        places = torch.arange(1, 1 + rows // photos, device=real.device)[:, None]
        counts = (real.unflatten(0, (photos, -1)).any(0) * places).amax(0).clamp(min=1).tolist()
        outputs = []
        for word, count in zip(embedded.unbind(2), counts, strict=True):
            if count * photos < len(state[0]):
                state = tuple(s.unflatten(0, (photos, -1))[:, :count].flatten(0, 1) for s in state)
            output, state = self.core(
                word[:, :count].flatten(0, 1), memory[3], memory[4:], state[:-1]
            )
            output = output.unflatten(0, (photos, count))
            outputs.append(functional.pad(output, (0, 0, 0, rows // photos - count)))
        logits: Tensor = self.predict(self.readout(torch.stack(outputs, 2).flatten(0, 1)[real]))
        return logits

    def _embed(self, words: Tensor, memory: Tensors) -> Tensor:
        keywords = for_each_hypothesis(memory[0], words.shape[0])[:, None]
        embedded: Tensor = self.dropout(self.embed(words) + keywords)
        return embedded
