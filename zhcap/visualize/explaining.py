"""What a model saw in a photo: where each keyword is, and where it looked for each word."""

from typing import NamedTuple

import numpy as np

from zhcap.captioning.captioner import Captioner
from zhcap.captioning.describer import Describer
from zhcap.common.arrays import Array
from zhcap.encoders.features import FeatureExtractor, PhotoFeatures, stack
from zhcap.generation.stepper import with_extra_words
from zhcap.models.model import Encoded
from zhcap.records import Caption
from zhcap.text.forms import is_punctuation
from zhcap.text.scripts import to_traditional
from zhcap.text.vocabulary import BOUNDARY
from zhcap.visualize.activation import ActivationMaps

MAX_MAPS = 20


class Attention(NamedTuple):
    words: list[str]
    boxes: Array  # [regions, 4]
    weights: Array  # [words, regions]


class Explanation(NamedTuple):
    record: Caption
    maps: Array | None  # One [H, W] for each of the record's keywords.
    attention: Attention | None


class Explainer:
    """For an ensemble it explains the first model, which also gives the keywords."""

    def __init__(self, captioner: Captioner) -> None:
        self.model = captioner.models[0]
        self._maps = ActivationMaps(self.model)
        precision = captioner.feature_specs[self.model.feature_specs.pooled]
        # The feature map comes from the same pass of the encoder as the caption's features.
        self.extractor = FeatureExtractor(
            {self._maps.feature_spec: precision} | captioner.feature_specs, captioner.device
        )

    def explain(
        self, describer: Describer, record: Caption, features: PhotoFeatures
    ) -> Explanation:
        """`record` is what the describer made of `features`."""
        encoded = describer.encode(stack([features]))[0]
        groups = describer.top_groups(encoded, 0)
        maps = self._maps.of(features, groups)
        return Explanation(record, maps, self._attention(describer, encoded))

    def _attention(self, describer: Describer, encoded: Encoded) -> Attention | None:
        """The search keeps no states, so the decoder reads its best sentence once more."""
        if encoded.regions is None:
            return None
        generator, start = describer.generators[0], self.model.start(encoded)
        words = generator.generate(start, keys=[0])[0][0].words
        step, memory, state = with_extra_words(start, generator.size, generator.spellings)
        weights = []
        for previous in [BOUNDARY, *generator.vocabulary.encode(words)][:-1]:
            _, state = step(np.array([previous]), memory, state)
            weights.append(state[-1][0])
        boxes = encoded.regions[0, :, -4:]
        real, shown = boxes[:, 3] > 0, [i for i, w in enumerate(words) if not is_punctuation(w)]
        in_script = to_traditional if describer.options.traditional else str
        return Attention(
            [in_script(words[i]) for i in shown],
            boxes[real],
            np.reshape(weights, (len(words), len(boxes)))[shown][:, real],
        )
