"""What a finished run holds beside its weights: the manifest, concepts and summary."""

from collections import Counter
from pathlib import Path

import msgspec
import numpy as np

from zhcap.common.files import write_bytes
from zhcap.config import Recipe
from zhcap.keywords.lexicon import new_concepts, read_lexicon
from zhcap.keywords.open_vocabulary import CONCEPTS, ConceptTable
from zhcap.models.manifest import DataSource, Manifest
from zhcap.records import TrainingResult
from zhcap.specs import EncoderSpec
from zhcap.text.grammar import is_content_word, is_listed
from zhcap.training.corpus import MAX_TOKENS, Corpus

SUMMARY = "summary.json"


def make_manifest(
    recipe: Recipe,
    corpus: Corpus,
    encoder: EncoderSpec,
    base: Manifest | None,
) -> Manifest:
    named = corpus.tags.union(word for concept in read_lexicon() for word in concept.words)
    lengths = [len(caption) for item in corpus.train for caption in corpus.tokens[item]]
    room = max(int(np.quantile(lengths, 0.995)) + 5, base.search.max_length if base else 0)
    source = recipe.images, recipe.image_column, recipe.caption_column
    return Manifest(
        name=recipe.name,
        arch=recipe.arch,
        decoder=recipe.decoder,
        tokenizer=recipe.tokenizer,
        encoder=encoder,
        precision=recipe.precision,
        search=msgspec.structs.replace(
            recipe.search, max_length=recipe.search.max_length or min(room, MAX_TOKENS)
        ),
        keyword_head=recipe.keywords.head,
        data=DataSource(recipe.data, *source) if recipe.data else None,
        open_vocabulary=recipe.open_vocabulary if recipe.open_vocabulary.enabled else None,
        keywords=corpus.keywords,
        content_keywords=[
            i for i, w in enumerate(corpus.keywords) if w in named or is_content_word(w)
        ],
        tag_rates=_tag_rates(corpus, base),
        vocabulary=corpus.vocabulary,
    )


def _tag_rates(corpus: Corpus, base: Manifest | None) -> list[float]:
    examples = corpus.photos + corpus.sentences
    tagged = [item for item in corpus.train if examples[item].tags]
    tags = Counter(tag for item in tagged for tag in set(examples[item].tags))
    uses = Counter(
        w for item in tagged for w in set(examples[item].tags).union(*corpus.tokens[item])
    )
    rates = [round((tags[word] + 1) / (uses[word] + 2), 3) for word in corpus.keywords]
    return [*base.tag_rates, *rates[len(base.tag_rates) :]] if base else rates


def concept_files(manifest: Manifest, corpus: Corpus, base_folder: Path | None) -> dict[str, bytes]:
    """The open vocabulary: the lexicon, and every trained content word."""
    if not manifest.open_vocabulary:
        return {}
    if base_folder and (base_folder / CONCEPTS).exists():
        table = ConceptTable.load(base_folder)
    else:
        table = ConceptTable([], np.zeros(0, np.float32))
        table.extend(read_lexicon())
    words, tags = (manifest.keywords[i] for i in manifest.content_keywords), corpus.tags
    table.extend(new_concepts((w for w in words if w in tags or is_listed(w)), table.concepts))
    return table.files()


def write_summary(folder: Path, summary: TrainingResult) -> None:
    write_bytes(folder / SUMMARY, msgspec.json.encode(summary))
