"""CNIC with an open vocabulary: an LSTM that attends to its keywords and copies them.

The first tokens after the special ones are pointers (Vinyals et al. 2015), one for each slot of
`keywords/slots.py`. Pointers and words share one softmax, and after a pointer the decoder reads
the slot in place of a word's embedding. So it can write a word that it never saw.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from zhcap.config import Count, Settings, Share
from zhcap.decoders.base import Decoder, Inputs, Sizes, Tensors, for_each_hypothesis, lstm_step
from zhcap.keywords import slots
from zhcap.keywords.lexicon import KINDS
from zhcap.networks.layers import run_recurrent
from zhcap.text.vocabulary import FIRST_POINTER

Recurrence = Callable[[nn.LSTM, Tensor, Tensors], tuple[Tensor, Tensors]]
_HEADS, _CHARACTER_WIDTH, _NEVER = 4, 32, -1e4


class CopyingSettings(Settings):
    embedding: Count = 256
    hidden: Count = 384
    dropout: Share = 0.2
    visual_dropout: Share = 0.3
    spelling_dropout: Share = 0.2  # Makes it go by a keyword's meaning, as it must for a new one.


class Copying(Decoder):
    settings_type = CopyingSettings
    copies_keywords = True

    def __init__(self, settings: CopyingSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        width, hidden = settings.embedding, settings.hidden
        self.embed = nn.Embedding(sizes.vocabulary, width)
        self.characters = nn.Embedding(slots.CHARACTERS, _CHARACTER_WIDTH)
        self.kinds = nn.Embedding(len(KINDS), width)
        self.spelling = nn.Linear(4 * _CHARACTER_WIDTH, width)
        self.evidence = nn.Linear(slots.EVIDENCE.stop - slots.EVIDENCE.start, width)
        self.meaning = nn.Linear(sizes.concept, width)
        self.keyword = nn.Sequential(nn.GELU(), nn.Linear(width, width), nn.LayerNorm(width))
        self.visual = nn.Linear(sizes.pooled - slots.STYLE, width)
        self.style = nn.Linear(slots.STYLE, width)
        self.keys = nn.Linear(width, 2 * width)  # For attending, and for pointing.
        self.pending = nn.Linear(width, width)
        self.attention_lstm = nn.LSTM(width, hidden, batch_first=True)
        self.query = nn.Linear(hidden, width)
        self.language_lstm = nn.LSTM(width, hidden, batch_first=True)
        self.output = nn.Linear(2 * hidden + 2 * width, width)
        self.word_bias = nn.Parameter(torch.zeros(sizes.vocabulary))
        self.coverage = nn.Parameter(-torch.ones(_HEADS + 1))  # What having been used costs a slot.
        self.dropout = nn.Dropout(settings.dropout)
        self.visual_dropout = nn.Dropout(settings.visual_dropout)
        self.spelling_dropout = nn.Dropout(settings.spelling_dropout)
        for table in (self.embed, self.characters, self.kinds):
            nn.init.normal_(table.weight, std=0.3)
        nn.init.normal_(self.meaning.weight, std=0.5)  # It reads unit vectors.

    def expect(self, frequencies: Tensor) -> None:
        bias = self.word_bias.data.copy_(frequencies.log() - frequencies.log().mean())
        bias[FIRST_POINTER] = bias.max()  # The frequencies leave out what is copied.

    def encode(self, inputs: Inputs) -> Tensors:
        """`inputs.keywords` is slots [B, K, ·]; `inputs.pooled` ends with the wanted style."""
        rows, (photo, style) = inputs.keywords, inputs.pooled.tensor_split([-slots.STYLE], 1)
        characters = self.characters(rows[..., slots.SPELLING].long())
        characters = characters * self.spelling_dropout(torch.ones_like(characters[..., :1]))
        tokens = rows[..., slots.TOKEN].long()
        known = self.embed(tokens) * (tokens > 0)[..., None]
        keywords = self.keyword(
            known
            + self.spelling(characters.flatten(2))
            + self.kinds(rows[..., slots.KIND].long())
            + self.evidence(rows[..., slots.EVIDENCE])
            + self.meaning(rows[..., slots.COLUMNS :])
        ).float()
        scene = self.visual(self.visual_dropout(photo)) / 2 + self.style(style)
        padding = (1 - rows[..., slots.FILLED]) * _NEVER
        urgency = rows[..., slots.MAIN] / 2 + rows[..., slots.REQUIRED]
        owed = self.pending(keywords) * urgency[..., None]
        attention_keys, pointer_keys = self.keys(keywords).chunk(2, -1)
        # A word that it knows is read, and scored, much as it would be outside a slot.
        pointer_keys = pointer_keys * keywords.shape[-1] ** -0.5 + known / 4
        return scene, keywords, keywords / 2 + known, attention_keys, pointer_keys, owed, padding

    def begin(self, memory: Tensors) -> Tensors:
        """Each LSTM's h and c, and which slots have been used."""
        zeros = memory[0].new_zeros(memory[0].shape[0], self.attention_lstm.hidden_size).float()
        return zeros, zeros, zeros, zeros, torch.zeros_like(memory[-1])

    def step(self, word: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        outputs, pointers, state = self._read(word[:, None], memory, state, _one_step)
        return self._logits(outputs[:, 0], pointers[:, 0]), state

    def forward(self, words: Tensor, memory: Tensors, real: Tensor) -> Tensor:
        state = tuple(for_each_hypothesis(part, len(words)) for part in self.begin(memory))
        outputs, pointers, _ = self._read(words, memory, state, _all_steps)
        return self._logits(outputs[real], pointers[real])

    def _read(
        self, words: Tensor, memory: Tensors, state: Tensors, recur: Recurrence
    ) -> tuple[Tensor, Tensor, Tensors]:
        """Words [R, T] → output vectors [R, T, E], pointer logits [R, T, K], and the new state."""
        scene, keywords, readings, attention_keys, pointer_keys, owed, padding = memory
        (photos, count, width), shape = keywords.shape, words.shape

        def by_photo(values: Tensor) -> Tensor:  # [R, T, ·] → [B, R·T / B, ·]
            return values.reshape(photos, -1, values.shape[-1])

        def by_hypothesis(values: Tensor) -> Tensor:
            return values.reshape(*shape, values.shape[-1])

        numbers = torch.arange(count, device=words.device)
        copied = (words[..., None] - FIRST_POINTER == numbers).float()
        used = (state[4][:, None] + copied.cumsum(1)).clamp(max=1)
        spent = by_photo(used)
        # Beside each word, it reads the photo and the keywords that it still owes the sentence.
        context = scene[:, None] + (1 - spent) @ owed / 2
        # All pointers share one embedding. A slot's position must tell the decoder nothing.
        embedded = self.embed(torch.where(copied.sum(2) > 0, FIRST_POINTER, words))
        x = self.dropout(embedded + by_hypothesis(by_photo(copied) @ readings))
        first, first_state = recur(self.attention_lstm, x + by_hypothesis(context), state[:2])

        def heads(values: Tensor) -> Tensor:  # [B, N, E] → [B, heads, N, E / heads]
            return values.unflatten(2, (_HEADS, -1)).transpose(1, 2)

        query = by_photo(self.query(first))
        logits = heads(query) @ heads(attention_keys).mT * (width / _HEADS) ** -0.5
        logits = logits + padding[:, None, None] + spent[:, None] * self.coverage[1:, None, None]
        attended = (logits.softmax(-1) @ heads(keywords)).transpose(1, 2).flatten(2)
        second, second_state = recur(
            self.language_lstm, by_hypothesis(attended + query), state[2:4]
        )

        parts = [first, second, by_hypothesis(attended), by_hypothesis(context)]
        outputs = self.dropout(functional.layer_norm(self.output(torch.cat(parts, 2)), [width]))
        pointers = by_photo(outputs) @ pointer_keys.mT
        pointers = pointers + padding[:, None] + 4 * spent * self.coverage[0]
        return outputs, by_hypothesis(pointers), (*first_state, *second_state, used[:, -1])

    def _logits(self, outputs: Tensor, pointers: Tensor) -> Tensor:
        """The output layer is tied to the word embeddings."""
        logits = functional.linear(outputs / 4, self.embed.weight, self.word_bias)
        special, copying = logits[:, :FIRST_POINTER], logits[:, FIRST_POINTER, None]
        words = logits[:, FIRST_POINTER + pointers.shape[1] :]
        return torch.cat([special, copying + pointers, words], 1)


def _all_steps(lstm: nn.LSTM, x: Tensor, state: Tensors) -> tuple[Tensor, Tensors]:
    """For training, which needs no state afterwards."""
    return run_recurrent(lstm, x, tuple(part[None].contiguous() for part in state)), state


def _one_step(lstm: nn.LSTM, x: Tensor, state: Tensors) -> tuple[Tensor, Tensors]:
    h, c = lstm_step(lstm, x[:, 0], state)
    return h[:, None], (h, c)
