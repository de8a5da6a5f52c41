"""Measure the built-in model, and print the figures of docs/builtin.md.

    python benchmarks/builtin.py DATA RUNS [--model M] [--tuning] [SECTION...]

DATA holds album/, everyday/, flickr8k-cn/ and coco-objects.tsv. benchmarks/reading.py does the
reading.
"""

import argparse
import random
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import photo_sets
import rjieba
from photo_sets import describe, score
from PIL import Image
from runs import RESULTS, keep_captions, trained, with_interval

import zhcap
from zhcap.captioning.writers import output_file, write_jsonl
from zhcap.data.dataset import load_dataset
from zhcap.evaluation.metrics.chair import chair, named_classes
from zhcap.records import Caption
from zhcap.text.grammar import is_searchable

STOCK = re.compile("^照片里有|^一张[^的]{1,6}(的照片)?。|各种各样|^[^和]*食物[^和]*$")
JUNK = re.compile(
    "^[和与有是的了]$|^[一两三四五几].?[只个头条辆群些]?$|[在着]$|.[上中里下旁边前内]$"
)
SECTIONS = (
    "album everyday detailed including asking calibration resaving flickr adapting precision"
).split()


def percent(values: list) -> str:
    return f"{100 * np.mean(values):.1f}%"


def repeats_a_noun(caption: str) -> bool:
    nouns = Counter(word for word, tag in rjieba.tag(caption) if tag.startswith("n"))
    return any(count > 1 for count in nouns.values())


class Measurements:
    def __init__(self, data: Path, runs: Path, model: str, tuning: bool) -> None:
        self.data, self.runs, self.model = data, runs, model
        self.keeps_captions = model == "builtin" and not tuning
        self.captioner, self.labels = zhcap.load(model), photo_sets.album_labels(data, tuning)
        self.sets = {
            name: getattr(photo_sets, name)(data, tuning) for name in ("album", "everyday")
        }
        rows = (line.split("\t") for line in (data / "coco-objects.tsv").read_text().splitlines())
        self.objects = {name: set(filter(None, shown.split(","))) for name, shown in rows}

    def captions(self, name: str, **options: bool) -> list[Caption]:
        captions = describe(self.captioner, self.sets[name], **options)
        if self.keeps_captions:
            file = RESULTS / name / f"{'-'.join(['builtin', *options])}.jsonl"
            with output_file(file) as stream:
                write_jsonl((Caption(c.image, c.caption) for c in captions), stream)
        return captions

    def album(self) -> None:
        every = list(zip(self.captions("album"), self.labels, self.sets["album"], strict=True))
        for title, is_imagenet in (("all", None), ("ImageNet's", True), ("the others", False)):
            rows = [r for r in every if is_imagenet in (None, "imagenet" in r[1]["source"])]
            captions, labels, examples = zip(*rows, strict=True)
            pairs = list(zip(captions, labels, strict=True))
            shares = {
                "named": [any(s in c.caption for s in x["subject"]) for c, x in pairs],
                "tagged": [
                    any(s in k.word for s in x["subject"] for k in c.keywords) for c, x in pairs
                ],
                "stock": [bool(STOCK.search(c.caption)) for c in captions],
                "invented people": [
                    "person" in named_classes(c.caption) for c, x in pairs if not x["people"]
                ],
                "noun twice": [repeats_a_noun(c.caption) for c in captions],
                "junk tags": [any(JUNK.search(k.word) for k in c.keywords) for c in captions],
            }
            figures = "; ".join(f"{name} {percent(values)}" for name, values in shares.items())
            cider = with_interval(score(captions, examples), "cider")
            print(f"Album, {title} ({len(rows)}): {figures}; CIDEr {cider}")

    def everyday(self, **options: bool) -> None:
        captions = self.captions("everyday", **options)
        found = chair([c.caption for c in captions], [self.objects[c.image] for c in captions])
        cider = with_interval(score(captions, self.sets["everyday"]), "cider")
        print(f"Everyday {options or ''}: CIDEr {cider};", end=" ")
        print(f"CHAIRs {found.chair_s:.1f}%; objects named {found.object_recall:.1f}%")

    def detailed(self) -> None:
        self.everyday(detailed=True)
        lengths = [len(c.caption) for c in self.captions("album", detailed=True)]
        print("Album, detailed: 30 to 60 characters", percent([30 <= n <= 60 for n in lengths]))

    def including(self) -> None:
        """For the reading: 100 captions, each made to have one or two words of its reference."""
        draw, captions = random.Random(0), []
        for example in self.sets["everyday"][:100]:
            words = dict.fromkeys(filter(is_searchable, rjieba.cut(example.captions[0])))
            asked = draw.sample([*words], min(len(words), draw.choice((1, 2))))
            captions += describe(self.captioner, [example], include=asked)
        with output_file(self.runs / "including.jsonl") as stream:
            write_jsonl((each for each in captions if each.caption), stream)
        print(
            "With included words:", percent([bool(c.caption) for c in captions]), "have a caption"
        )

    def asking(self) -> None:
        """For the reading: with the words that a model, as a user, chose from each picture."""
        _, *rows = (Path(__file__).parent / "included_words.tsv").read_text("utf-8").splitlines()
        asked = {name: words.split() for name, words in (row.split("\t") for row in rows)}
        for name, examples in self.sets.items():
            captions = [
                describe(self.captioner, [example], include=asked[example.name])[0]
                for example in examples
                if example.name in asked
            ]
            with output_file(self.runs / name / "asking.jsonl") as stream:
                write_jsonl(captions, stream)

    def calibration(self) -> None:
        """On the keywords that are one of COCO's classes, whose presence is known."""
        found = [
            (keyword.probability, named <= self.objects[caption.image])
            for caption in describe(self.captioner, self.sets["everyday"], top=20)
            for keyword in caption.keywords
            if (named := named_classes(keyword.word))
        ]
        for low, high in ((0.1, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1.01)):
            hits = [is_there for probability, is_there in found if low <= probability < high]
            print(f"Keywords at {low}–{min(high, 1)}: {percent(hits)} of {len(hits)} are there")

    def resaving(self) -> None:
        examples, folder = self.sets["everyday"], self.runs / "resaved"
        folder.mkdir(parents=True, exist_ok=True)
        copies = [replace(example, file=folder / example.name) for example in examples]
        for example, copy in zip(examples, copies, strict=True):
            Image.open(example.file).save(copy.file, quality=85)
        before, after = (describe(self.captioner, each) for each in (examples, copies))
        same = percent([a.caption == b.caption for a, b in zip(before, after, strict=True)])
        ciders = (f"{score(each, examples).cider:.1f}" for each in (before, after))
        print(f"Saved again at quality 85: {same} the same; CIDEr", " to ".join(ciders))

    def flickr(self) -> None:
        kept = keep_captions("builtin", "builtin", self.data / "flickr8k-cn")
        scores = zhcap.score(kept, self.data / "flickr8k-cn/flickr8kzhc.caption.txt")
        print("Flickr8k-CN test: CIDEr", with_interval(scores, "cider"))

    def adapting(self) -> None:
        """200 training photos with machine-translated sentences, scored on validation photos."""
        flickr = self.data / "flickr8k-cn"
        translated, few = load_dataset(flickr / "flickr8kzhb.caption.txt"), self.runs / "200.jsonl"
        rows = translated.split("train")[-200:]
        with output_file(few) as stream:
            write_jsonl(({"image": e.name, "caption": c} for e in rows for c in e.captions), stream)
        out = self.runs / "fine-tuned"
        tuned = zhcap.train(few, images=flickr, init=self.model, out=out, resume=True).model
        held_out = translated.split("val")
        for label, model in (("Unchanged", self.model), ("Fine-tuned", tuned)):
            scores = score(describe(zhcap.load(model), held_out), held_out)
            print(f"{label}: CIDEr", with_interval(scores, "cider"))

    def precision(self) -> None:
        examples, flickr = self.sets["everyday"], self.data / "flickr8k-cn"
        inception = trained("cnic-hc-inception", flickr, self.runs)
        for precision in ("int8", "float32"):
            builtin = score(
                describe(zhcap.load(self.model, precision=precision), examples), examples
            )
            cnic = zhcap.evaluate(inception, "val", data=flickr, precision=precision)
            print(f"{precision}: built-in {builtin.cider:.1f}; CNIC-HC {cnic.cider:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("sections", nargs="*", default=SECTIONS)
    parser.add_argument("--model", default="builtin")
    parser.add_argument("--tuning", action="store_true")
    given = parser.parse_intermixed_args()
    measurements = Measurements(given.data, given.runs, given.model, given.tuning)
    for section in given.sections:
        getattr(measurements, section)()
