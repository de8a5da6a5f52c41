"""What a finished run holds beside its weights: the manifest, concepts and summary."""

from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from zhcap.common.files import write_bytes
from zhcap.config import BridgeSettings, Recipe, SearchSettings
from zhcap.encoders.features import FeatureSpecs
from zhcap.keywords.concept_table import CONCEPTS, ConceptTable
from zhcap.keywords.lexicon import THINGS, Concept, shipped_lexicon
from zhcap.models.manifest import CaptionerManifest, MatcherManifest, checksums
from zhcap.records import TrainingResult
from zhcap.specs import EncoderSpec
from zhcap.text.grammar import is_content_word, is_listed
from zhcap.training.corpus import MAX_TOKENS, Corpus
from zhcap.training.saving import Exported

SUMMARY = "summary.json"


def captioner_manifest(
    recipe: Recipe,
    corpus: Corpus,
    features: FeatureSpecs,
    exported: Exported,
    base: CaptionerManifest | None,
    bridge: BridgeSettings | None,
    consensus: float = 0.0,
) -> CaptionerManifest:
    return CaptionerManifest(
        **_common_fields(recipe, corpus, features, exported),
        decoder=recipe.decoder,
        search=search_settings(recipe, corpus, base),
        consensus=consensus,
        members=recipe.members,
        keyword_head=recipe.keywords.head,
        keyword_encoder=features.keyword_cells.encoder if features.keyword_cells else None,
        bridge=bridge,
        open_vocabulary=recipe.open_vocabulary if recipe.open_vocabulary.enabled else None,
        keywords=corpus.keywords,
        content_keywords=content_keywords(corpus),
        tag_rates=_tag_rates(corpus, base),
        memory_size=exported.memory_size,
    )


def matcher_manifest(
    recipe: Recipe,
    corpus: Corpus,
    features: FeatureSpecs,
    exported: Exported,
    word_encoder: EncoderSpec | None,
    share: float,
) -> MatcherManifest:
    return MatcherManifest(
        **_common_fields(recipe, corpus, features, exported),
        matcher=msgspec.structs.replace(recipe.matcher, share=share),
        word_encoder=word_encoder,
    )


def _common_fields(
    recipe: Recipe, corpus: Corpus, features: FeatureSpecs, exported: Exported
) -> dict[str, Any]:
    return {
        "name": recipe.name,
        "arch": recipe.arch,
        "tokenizer": recipe.tokenizer,
        "vocabulary": corpus.vocabulary,
        "encoder": features.pooled.encoder,
        "precision": recipe.precision,
        "regions": recipe.regions if features.regions else None,
        "detector": features.regions.detector if features.regions else None,
        "graph_weights": exported.graph_weights,
        "checksums": checksums(exported.files),
    }


def search_settings(
    recipe: Recipe, corpus: Corpus, base: CaptionerManifest | None
) -> SearchSettings:
    """By default, captions may be a little longer than nearly every training caption."""
    lengths = [len(caption) for item in corpus.train for caption in corpus.tokens[item]]
    room = max(int(np.quantile(lengths, 0.995)) + 5, base.search.max_length if base else 0)
    longest = recipe.search.max_length or min(room, MAX_TOKENS)
    return msgspec.structs.replace(recipe.search, max_length=longest)


def content_keywords(corpus: Corpus) -> list[int]:
    """The positions of the keywords that users see: tags, concepts and content words."""
    named = corpus.tags | shipped_lexicon().copied
    return [i for i, word in enumerate(corpus.keywords) if word in named or is_content_word(word)]


def _tag_rates(corpus: Corpus, base: CaptionerManifest | None) -> list[float]:
    examples = corpus.photos + corpus.sentences
    tagged = [item for item in corpus.train if examples[item].tags]
    tags = Counter(tag for item in tagged for tag in set(examples[item].tags))
    uses = Counter(
        w for item in tagged for w in set(examples[item].tags).union(*corpus.tokens[item])
    )
    rates = [round((tags[word] + 1) / (uses[word] + 2), 3) for word in corpus.keywords]
    return [*base.tag_rates, *rates[len(base.tag_rates) :]] if base else rates


def concept_files(corpus: Corpus, base_folder: Path | None) -> dict[str, bytes]:
    """The open vocabulary: the lexicon, and every trained content word."""
    if base_folder and (base_folder / CONCEPTS).exists():
        table = ConceptTable.load(base_folder)
    else:
        table = ConceptTable.embed([c for c in shipped_lexicon().concepts if c.kind in THINGS])
    words, tags = (corpus.keywords[i] for i in content_keywords(corpus)), corpus.tags
    new = table.lexicon.unknown(word for word in words if word in tags or is_listed(word))
    return table.with_concepts([Concept([word]) for word in new]).files()


def write_summary(folder: Path, summary: TrainingResult) -> None:
    write_bytes(folder / SUMMARY, msgspec.json.encode(summary))
