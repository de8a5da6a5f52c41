"""CNIC (Liu, Ma, Wu and Sun): an LSTM primed with a photo's features V and keywords W."""

from typing import Literal

from torch import Tensor, nn
from torch.nn import functional

from zhcap.config import Amount, Count, Settings, Share
from zhcap.decoders.base import Decoder, Inputs, Sizes, Tensors, for_each_hypothesis, lstm_step
from zhcap.networks.layers import Standardize, run_recurrent

Fusion = Literal["visual", "keywords", "x", "h", "c", "hc"]

# Section 2.4: where W enters the priming step, as its input x or as the state h or c before it.
KEYWORD_ENTRIES = {"visual": "", "keywords": "x", "x": "x", "h": "h", "c": "c", "hc": "hc"}


class CnicSettings(Settings):
    fusion: Fusion = "hc"
    embedding: Count = 256
    hidden: Count = 256
    dropout: Share = 0.3
    visual_dropout: Share = 0.5
    keyword_dropout: Share = 0.0
    # V and W prime the LSTM as vectors of one length, and its output is normalised. Without
    # this, as in the paper, the LSTM saturates, and a photo hardly shows in its state.
    balanced: bool = True
    priming_length: Amount = 2.0
    init_range: Amount = 0.0  # Above 0, every weight starts uniform within ± this.


class Cnic(Decoder):
    settings_type = CnicSettings

    def __init__(self, settings: CnicSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.settings = settings
        self.widths = {"x": settings.embedding, "h": settings.hidden, "c": settings.hidden}
        self.visual = None
        # Standardised features have a length of √width.
        self.visual_gain = (settings.priming_length if settings.balanced else 4) / sizes.pooled**0.5
        if settings.fusion != "keywords":
            self.visual = nn.Sequential(
                Standardize(sizes.pooled),
                nn.Dropout(settings.visual_dropout),
                nn.Linear(sizes.pooled, settings.embedding),
            )
        entries = KEYWORD_ENTRIES[settings.fusion]
        self.keywords = nn.ModuleDict(
            {e: nn.Linear(sizes.keywords, self.widths[e]) for e in entries}
        )
        self.keyword_dropout = nn.Dropout(settings.keyword_dropout)
        self.embed = nn.Embedding(sizes.vocabulary, settings.embedding)
        self.lstm = nn.LSTM(settings.embedding, settings.hidden, batch_first=True)
        self.dropout = nn.Dropout(settings.dropout)
        self.norm = nn.LayerNorm(settings.hidden) if settings.balanced else nn.Identity()
        self.predict = nn.Linear(settings.hidden, sizes.vocabulary)

        nn.init.normal_(self.embed.weight, std=0.3)
        # A forget-gate bias of 1 carries the priming step's state through the sentence.
        nn.init.ones_(self.lstm.get_parameter("bias_hh_l0").data.chunk(4)[1])
        if settings.init_range:
            for weight in self.parameters():
                nn.init.uniform_(weight, -settings.init_range, settings.init_range)

    def expect(self, frequencies: Tensor) -> None:
        if self.settings.balanced:  # Or the LSTM would spend its range on producing them.
            self.predict.bias.data.copy_(frequencies.log())

    def encode(self, inputs: Inputs) -> Tensors:
        """The priming step, t = −1. Its result (h, c) is all that the decoder keeps of a photo."""
        keywords = inputs.keywords
        if self.settings.balanced:
            keywords = self.settings.priming_length * functional.normalize(keywords)
        keywords = self.keyword_dropout(keywords)
        x, h, c = (
            self.keywords[entry](keywords)
            if entry in self.keywords
            else keywords.new_zeros(keywords.shape[0], width)
            for entry, width in self.widths.items()
        )
        if self.visual is not None:
            x = x + self.visual(inputs.pooled) * self.visual_gain
        return lstm_step(self.lstm, x, (h, c))

    def begin(self, memory: Tensors) -> Tensors:
        return memory

    def step(self, word: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        h, c = lstm_step(self.lstm, self.dropout(self.embed(word)), state)
        return self.predict(self.dropout(self.norm(h))), (h, c)

    def forward(self, words: Tensor, memory: Tensors, real: Tensor) -> Tensor:
        state = tuple(
            for_each_hypothesis(part, len(words))[None].float().contiguous() for part in memory
        )
        hidden = run_recurrent(self.lstm, self.dropout(self.embed(words)), state)
        logits: Tensor = self.predict(self.dropout(self.norm(hidden[real])))
        return logits
