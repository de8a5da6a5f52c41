"""The stages of training a captioner that copies keywords: the tagger, and then the decoder."""

import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, normalize

from zhcap.common.arrays import Array
from zhcap.common.parallel import batched
from zhcap.common.progress import log
from zhcap.config import Recipe, parse
from zhcap.decoders import DECODERS
from zhcap.decoders.base import Decoder, Sizes
from zhcap.errors import DataError, UsageError
from zhcap.evaluation.metrics.keyword_ranking import mean_average_precision, precision_at
from zhcap.keywords.lexicon import KINDS
from zhcap.keywords.slots import STYLE, Slot, tagged_slots
from zhcap.keywords.tags import Chooser, Tags, tagger_table
from zhcap.models.manifest import write_model
from zhcap.networks.stand_in import StandIn
from zhcap.networks.tagger import Tagger
from zhcap.records import TrainingResult
from zhcap.specs import SIGLIP2
from zhcap.text.vocabulary import POINTERS
from zhcap.training.concepts import take_voices, with_concepts
from zhcap.training.copying_loss import CopyingLoss, CopyingPrompts
from zhcap.training.corpus_features import CorpusFeatures, spread
from zhcap.training.offering import Offers
from zhcap.training.packaging import captioner_manifest, search_settings, write_summary
from zhcap.training.processes import Processes
from zhcap.training.saving import export_copying_captioner
from zhcap.training.self_critical import SelfCritical
from zhcap.training.stages import Stages
from zhcap.training.tagging import TaggerInputs, TaggerLoss, presence, read_labels
from zhcap.training.transfer import inherit_weights

_BATCH_SIZE = 64
_LEAST_OFFERED = 0.2


class CopyingTrainer(Stages):
    def __init__(self, recipe: Recipe, folder: Path, processes: Processes) -> None:
        super().__init__(recipe, folder, processes, regions=False)
        encoder = self.feature_specs.pooled.encoder
        if encoder != SIGLIP2:
            raise UsageError(f"{recipe.arch} needs --encoder siglip2, which can embed its keywords")
        self.feature_specs = self.feature_specs.of(encoder, recipe.regions, None)
        self.voices = take_voices(self.corpus, recipe.tagger.voices)
        self.corpus, self.table = with_concepts(self.corpus, recipe, self.base_folder, self.base)
        corpus, self.lexicon = self.corpus, self.table.lexicon
        self.train_photos, self.val_photos = (
            items[items < len(corpus.photos)] for items in (corpus.train, corpus.val)
        )
        # Captions alone mention too little, so where most photos have tags, only those teach.
        tagged = [photo for photo in self.train_photos if corpus.photos[photo].tags]
        is_mostly_tagged = 2 * len(tagged) > len(self.train_photos)
        self.teaching_photos = np.array(tagged) if is_mostly_tagged else self.train_photos
        if not self.base and not len(self.val_photos):
            raise DataError("a new tagger needs photos; give --data, or start from --init builtin")
        if recipe.scst.enabled and not (len(self.train_photos) and len(self.val_photos)):
            raise DataError("--scst needs photos with captions for this model; give --data")
        self.labels = [
            read_labels(self.lexicon, captions, example.tags)
            for example, captions in zip(
                corpus.photos + corpus.sentences, corpus.tokens, strict=True
            )
        ]
        self.features = CorpusFeatures(corpus, recipe, self.feature_specs, processes)
        self.chooser = Chooser(self.table, recipe.tagger.specific)

    def run(self) -> None:
        self.inputs = self._tagger_inputs(self._new_tagger())
        tagger = self._train_tagger("tagger", self.teaching_photos)
        stand_in, features = self._item_features(tagger)
        offers = Offers(self.lexicon, self.corpus.vocabulary, self.labels)
        loss = CopyingLoss(
            self._new_decoder(),
            self.corpus,
            self.table,
            offers,
            self._out_of_fold_slots(tagger),
            features,
            stand_in,
            self.voices,
        )
        perplexity = self._reinforce(loss) if self.recipe.scst.enabled else self._imitate(loss)
        if self.processes.is_main:
            self._save(loss, tagger, stand_in, perplexity)
        self.processes.process_group.barrier()

    def _imitate(self, loss: CopyingLoss) -> float:
        """Train the decoder with cross-entropy, and return its validation perplexity."""
        repeats = self.recipe.tagger.pair_repeats - 1
        train = [
            loss.captions_of(self.corpus.train),
            *[loss.captions_of(self.train_photos)] * repeats,
        ]
        val = loss.captions_of(self.val_photos if len(self.val_photos) else self.corpus.val)
        history = self.fit("captioner", loss, np.concatenate(train), val, self.recipe.train)
        return math.exp(min(epoch.val_loss for epoch in history))

    def _reinforce(self, loss: CopyingLoss) -> float:
        """Train the decoder on the photos' CIDEr, and return its validation perplexity."""
        recipe, corpus = self.recipe, self.corpus
        prompts = CopyingPrompts(loss, recipe.tagger.least, self._length(loss))
        search = search_settings(recipe, corpus, self.base)
        reward = SelfCritical(prompts, corpus, recipe.tokenizer, search, recipe.scst)
        self.fit("self-critical", reward, self.train_photos, self.val_photos, recipe.train)
        return self.perplexity(loss, loss.captions_of(self.val_photos))

    def _length(self, loss: CopyingLoss) -> int:
        """The class of length that the model writes."""
        usual = int(np.median(loss.lengths[loss.captions_of(self.corpus.train)]))
        return usual if self.recipe.tagger.length is None else self.recipe.tagger.length

    def _new_tagger(self) -> Tagger:
        settings, concepts = self.recipe.tagger, len(self.table.concepts)
        tagger = Tagger(concepts, len(KINDS), settings.width)
        if self.base:
            self._inherit(tagger, "predictor")
            tagger.start_new_concepts(len(self.base.keywords))
        else:
            tagger.head.load_pretrained()
            tagger.measure(self.features.pooled(spread(self.teaching_photos)).cpu())
            counts = Counter(n for own in self.labels[len(self.corpus.photos) :] for n in own.named)
            tagger.log_count[list(counts)] = torch.tensor([*counts.values()]).log1p()
        return tagger.to(self.processes.device).eval()

    def _inherit(self, network: nn.Module, part: str) -> None:
        assert self.base and self.base_folder
        grown = {
            (len(self.base.keywords) + 1, len(self.table.concepts) + 1),
            (len(self.base.vocabulary.words), len(self.corpus.vocabulary.words)),
        }
        inherit_weights(network, self.base_folder, part, grown)

    def _tagger_inputs(self, tagger: Tagger) -> TaggerInputs:
        device, photos = self.processes.device, np.arange(len(self.corpus.photos))
        table = tuple(torch.from_numpy(part).to(device) for part in tagger_table(self.table))
        pooled = torch.zeros(len(photos), table[0].shape[1], device=device)
        local = torch.zeros(len(photos), len(table[0]), dtype=torch.half, device=device)
        for batch in map(np.array, batched(photos, _BATCH_SIZE)):
            regions = self.features.regions(batch)
            assert regions is not None
            pooled[batch] = self.features.pooled(batch)
            local[batch] = tagger.match(regions, table[0]).half()
        return TaggerInputs(pooled, local, table)

    def _train_tagger(self, stage: str, photos: Array) -> Tagger:
        tagger, settings = self._new_tagger(), self.recipe.tagger
        # Sentences alone leave it as it was, and so does self-critical training.
        if len(photos) and len(self.val_photos) and not self.recipe.scst.enabled:
            loss = TaggerLoss(tagger, self.inputs, self.lexicon, self.labels, settings, len(photos))
            self.fit(stage, loss, photos, self.val_photos, settings.train)
        return tagger

    def _tags(self, tagger: Tagger, photos: Array) -> Tags:
        with torch.no_grad():
            logits, main = self.inputs.scores(tagger, photos)
        return Tags(logits.sigmoid().cpu().numpy(), main.cpu().numpy())

    def _out_of_fold_slots(self, tagger: Tagger) -> list[list[Slot]]:
        """Each photo's keywords, from a tagger that did not train on it and so is not too sure."""
        photos, folds = self.teaching_photos, self.recipe.tagger.folds
        every_photo = np.arange(len(self.corpus.photos))
        shares = [(tagger, every_photo)]
        if 2 <= folds <= len(photos):
            shuffled = np.random.default_rng(self.recipe.seed).permutation(photos)
            shares = [(tagger, np.setdiff1d(every_photo, photos))] + [
                (self._train_tagger(f"tagger-fold-{n}", np.setdiff1d(photos, held_out)), held_out)
                for n, held_out in enumerate(np.array_split(shuffled, folds), 1)
            ]
        slots: list[list[Slot]] = [[] for _ in self.corpus.photos]
        for network, share in shares:
            for batch in batched(share.tolist(), _BATCH_SIZE):
                found = self._tags(network, np.array(batch))
                for row, photo in enumerate(batch):
                    chosen = self.chooser.choose(found.of(row), _LEAST_OFFERED, len(POINTERS))
                    slots[photo] = tagged_slots(self.table, found.of(row), chosen)
        return slots

    def _item_features(self, tagger: Tagger) -> tuple[StandIn, Tensor]:
        """Each photo's features, and then each sentence's words' along the same axes."""
        corpus, embeddings = self.corpus, self.inputs.table[0]
        axes = (embeddings - embeddings.mean(0)) @ tagger.whitening

        def of_words(captions: Iterable[tuple[int, list[str]]]) -> Tensor:
            rows: list[int] = []
            starts, known = [], self.lexicon.number
            for item, words in captions:
                starts.append(len(rows))
                subject = self.labels[item].winners[0]  # It fills most of a photo: thrice counted.
                rows += [known[w] for w in words if w in known] + [subject] * 2 * (subject >= 0)
            numbers, offsets = (
                torch.tensor(each).long().to(axes.device) for each in (rows, starts)
            )
            return normalize(embedding_bag(numbers, axes, offsets, mode="sum"))

        photos = tagger.reduce(self.inputs.pooled)
        stand_in = StandIn(axes.shape[1]).to(axes.device)
        if self.base:
            self._inherit(stand_in, "stand_in")
        else:
            pairs = [(item, words) for item in self.train_photos for words in corpus.tokens[item]]
            stand_in.fit(of_words(pairs), photos[[item for item, _ in pairs]])
        numbers = range(len(corpus.photos), len(corpus.tokens))
        sentences = of_words((item, corpus.tokens[item][0]) for item in numbers)
        return stand_in, torch.cat([photos, sentences])

    def _new_decoder(self) -> Decoder:
        recipe, kind = self.recipe, DECODERS[self.recipe.arch]
        torch.manual_seed(recipe.seed)
        sizes = Sizes(
            recipe.tagger.width + STYLE,
            len(POINTERS),
            len(self.corpus.vocabulary.words),
            concept=self.table.embeddings.shape[1],
        )
        decoder = kind(parse(recipe.decoder, kind.settings_type), sizes)
        if self.base:
            self._inherit(decoder, "decoder")
        else:
            decoder.expect(torch.from_numpy(self.corpus.word_frequencies()))
        return decoder

    def _save(
        self, loss: CopyingLoss, tagger: Tagger, stand_in: StandIn, perplexity: float
    ) -> None:
        log.info("Writing the model.")
        recipe, corpus, val = self.recipe, self.corpus, spread(self.val_photos, 2000)
        shown = self.chooser.is_thing
        found = (
            self._tags(tagger, val).present[:, shown],
            presence(self.lexicon, [self.labels[photo] for photo in val])[:, shown],
        )
        quality = mean_average_precision(*found), precision_at(5, *found)
        write_summary(self.folder, TrainingResult("", perplexity, *quality, corpus.is_toy))
        example = loss.inputs(corpus.val[:1], [[Slot("猫", None)] * len(POINTERS)], 0)
        regions = recipe.regions.grid**2
        exported = export_copying_captioner(
            loss.network, tagger, stand_in, example, regions, self.inputs.table
        )
        exported.files.update(self.table.files())
        manifest = msgspec.structs.replace(
            captioner_manifest(recipe, corpus, self.feature_specs, exported, self.base, None),
            tagger=msgspec.structs.replace(recipe.tagger, length=self._length(loss)),
        )
        write_model(self.folder, manifest, exported.files)
