"""Measure the built-in model, and print the tables of docs/builtin.md.

    python benchmarks/everyday.py DATA RUNS [SECTION...]

DATA holds flickr8k-cn/ and everyday/. The first, third, fifth… everyday photo by name is for
tuning; every figure here is on the others, unless the section `tuning` comes first.
"""

import copy
import sys
from pathlib import Path

import numpy as np
from runs import RESULTS, keep_captions, trained, with_interval

import zhcap
from zhcap.captioning.captioner import Captioner
from zhcap.captioning.describer import Describer
from zhcap.captioning.options import CaptionOptions
from zhcap.captioning.writers import output_file, write_jsonl
from zhcap.data.dataset import load_dataset, load_examples
from zhcap.data.reader import read_captions
from zhcap.keywords.lexicon import read_lexicon
from zhcap.records import Caption, Scores

HELD_OUT = ["斑马", "披萨", "火车", "长颈鹿", "大象", "公交车", "蛋糕", "摩托车"]


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


class Everyday:
    def __init__(self, data: Path, runs: Path) -> None:
        self.flickr, self.folder, self.runs = data / "flickr8k-cn", data / "everyday", runs
        self.all = sorted(
            load_examples(self.folder / "captions.tsv", self.folder), key=lambda e: e.name
        )
        self.examples = self.all[1::2]
        lines = (self.folder / "tags.tsv").read_text("utf-8").splitlines()[1:]
        self.tags = {name: set(tags.split()) for name, tags in (line.split("\t") for line in lines)}
        self.tag_vocabulary = set((self.folder / "tag-vocabulary.txt").read_text("utf-8").split())

    def describe(self, captioner: Captioner, **options: object) -> list[Caption]:
        describer = Describer(captioner.models, CaptionOptions(**options))
        batch = {
            feature_spec: rows[:]
            for feature_spec, rows in captioner.extractor.cached(self.examples).items()
        }
        return describer.captions([e.name for e in self.examples], describer.encode(batch))

    def score(self, captions: list[Caption], **options: bool) -> Scores:
        return zhcap.score(captions, {e.name: e.captions for e in self.examples}, **options)

    def tag_precision(self, captions: list[Caption]) -> float:
        ranked = {
            c.image: [k.word for k in c.keywords if k.word in self.tag_vocabulary][:5]
            for c in captions
        }
        return 20 * float(
            np.mean([len(self.tags[n] & set(w)) for n, w in ranked.items() if n in self.tags])
        )

    def row(self, label: str, captioner: Captioner, **options: object) -> list[Caption]:
        captions = self.describe(captioner, top=100, **options)
        print_row(
            label,
            with_interval(self.score(captions), "cider"),
            f"{self.tag_precision(captions):.1f}",
        )
        return captions

    def from_sentences(self, name: str, sentences: Path, **settings: object) -> Path:
        out = self.runs / name
        if not (out / "model.json").exists():
            settings["train.batch_size"] = 64
            zhcap.train(
                config="builtin", sentences=[sentences], out=out, resume=True, settings=settings
            )
        return out

    def tuning(self) -> None:
        self.examples = self.all[::2]

    def headline(self) -> None:
        print("| Model | Everyday CIDEr | Tag precision at 5 |\n|---|---|---|")
        captions = self.row("Built-in", zhcap.load("builtin"))
        with output_file(RESULTS / "everyday" / "builtin.jsonl") as stream:
            write_jsonl((Caption(c.image, c.caption) for c in captions), stream)
        kept = keep_captions("builtin", "builtin", self.flickr)
        print(
            "Flickr8k-CN:",
            with_interval(zhcap.score(kept, self.flickr / "flickr8kzhc.caption.txt"), "cider"),
        )

        each = {
            row["image"]: row["cider"] for row in self.score(captions, per_photo=True).per_photo
        }
        for part in np.array_split(np.argsort([c.confidence for c in captions]), 4):
            chosen = [captions[index] for index in part]
            span = f"{chosen[0].confidence:.2f}–{chosen[-1].confidence:.2f}"
            print(f"Confidence {span}: CIDEr {np.mean([each[c.image] for c in chosen]):.0f}")
        shown = [
            (k.probability, k.word, e)
            for c, e in zip(captions, self.examples, strict=True)
            for k in c.keywords
        ]
        model = zhcap.load("builtin").models[0]
        for low, high in ((0.1, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 1.01)):
            hits = [
                self._says(e, model.synonyms[model.group_of[w]])
                for p, w, e in shown
                if low <= p < high
            ]
            print(f"Keywords at {low}–{min(high, 1)}: {np.mean(hits):.0%} of {len(hits)} are used")

    def ideas(self) -> None:
        for recipe in ("cnic-hc-inception", "cnic-visual-siglip2", "cnic-hc-siglip2"):
            self.row(recipe, zhcap.load(trained(recipe, self.flickr, self.runs)))
        captioner = zhcap.load("builtin")
        model = captioner.models[0]
        bare = copy.copy(captioner)
        bare.models = [copy.copy(model)]
        bare.models[0].open_vocabulary = None
        bare.models[0].synonyms = [
            [model.manifest.keywords[i]] for i in model.manifest.content_keywords
        ]
        bare.models[0].group_of = {}
        self.row("With the sentences", bare)
        self.row("And the open vocabulary", captioner)

    def reranking(self) -> None:
        captioner = zhcap.load("builtin")
        plain, reranked = self.describe(captioner), self.row("Reranked", captioner, rerank=True)
        references = {e.name: e.captions for e in self.examples}
        print("p =", zhcap.compare([plain, reranked], references)[1].p_values["cider"])
        with output_file(RESULTS / "everyday" / "builtin-reranked.jsonl") as stream:
            write_jsonl((Caption(c.image, c.caption) for c in reranked), stream)

    def unseen(self) -> None:
        groups = [concept.words for concept in read_lexicon() if concept.words[0] in HELD_OUT]
        words = [word for group in groups for word in group]
        entries = read_captions(self.folder / "sentences.tsv")
        kept = [e for e in entries if not any(word in e.text + e.tags for word in words)]
        file = self.runs / "without-eight-nouns.jsonl"
        with output_file(file) as stream:
            write_jsonl(({"caption": e.text, "tags": e.tags} for e in kept), stream)
        captioner = zhcap.load(self.from_sentences("unseen", file))
        shipped = zhcap.load("builtin").models[0]
        captioner.models[0].open_vocabulary.settings = shipped.open_vocabulary.settings
        assert not set(words) & set(captioner.models[0].manifest.vocabulary.words)
        captions = self.describe(captioner)
        print("| Word | Photos of it | Named | Wrongly named | F1 |\n|---|---|---|---|---|")
        scores = []
        for group in groups:
            true = np.array([self._says(example, group) for example in self.examples])
            named = np.array([any(word in c.caption for word in group) for c in captions])
            scores.append(200 * (true & named).sum() / (true.sum() + named.sum()))
            print_row(
                group[0],
                true.sum(),
                (true & named).sum(),
                (named & ~true).sum(),
                f"{scores[-1]:.0f}",
            )
        print(f"| Mean | | | | {np.mean(scores):.1f} |")

    def adapting(self) -> None:
        """200 training photos with machine-translated sentences, scored on validation photos."""
        translated = load_dataset(self.flickr / "flickr8kzhb.caption.txt")
        few, held_out = self.runs / "200-photos.jsonl", self.runs / "translated-val.jsonl"
        for file, examples in (
            (few, translated.split("train")[:200]),
            (held_out, translated.split("val")),
        ):
            with output_file(file) as stream:
                write_jsonl(
                    ({"image": e.name, "caption": c} for e in examples for c in e.captions), stream
                )
        models = {"Unchanged": "builtin"}
        for label, start in (
            ("From scratch", {"encoder": "siglip2"}),
            ("Fine-tuned", {"init": "builtin"}),
        ):
            out = self.runs / label.lower().replace(" ", "-")
            models[label] = zhcap.train(
                few, images=self.flickr, out=out, resume=True, **start
            ).model
        for label, model in models.items():
            print_row(
                label, with_interval(zhcap.evaluate(model, held_out, images=self.flickr), "cider")
            )

    def precision(self) -> None:
        self.examples = self.all
        inception = trained("cnic-hc-inception", self.flickr, self.runs)

        def both(model: object) -> list[Captioner]:
            return [zhcap.load(model, precision=precision) for precision in ("int8", "float32")]

        ciders = (self.score(self.describe(each)).cider for each in both("builtin"))
        print_row("Built-in, all 672 everyday photos", *(f"{cider:.1f}" for cider in ciders))
        for label, model in (("CNIC-HC on Inception-v3", inception), ("Built-in", "builtin")):
            ciders = (zhcap.evaluate(each, "val", data=self.flickr).cider for each in both(model))
            print_row(f"{label}, Flickr8k-CN validation", *(f"{cider:.1f}" for cider in ciders))

    def _says(self, example, words: list[str]) -> bool:
        text = " ".join([*example.captions, *self.tags.get(example.name, ())])
        return any(word in text for word in words)


if __name__ == "__main__":
    measurements = Everyday(Path(sys.argv[1]), Path(sys.argv[2]))
    for section in sys.argv[3:] or "headline ideas reranking unseen adapting precision".split():
        getattr(measurements, section)()
