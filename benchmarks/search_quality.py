"""Measure how well search finds photos, and print the tables of docs/search.md.

    python benchmarks/search_quality.py DATA [SECTION...] [--matcher FOLDER]

DATA holds flickr8k-cn/ and everyday/. The sentences of the first, third, fifth… everyday photo
by name are for tuning. Sections: recall, closeness, and reranking, which needs --matcher.
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

import zhcap
from zhcap.common.arrays import unit
from zhcap.data.dataset import Example, load_dataset, load_examples, photo_files
from zhcap.encoders.extraction import photo_features, text_features
from zhcap.encoders.image import Encoder
from zhcap.encoders.text_tower import spaced
from zhcap.records import Caption
from zhcap.retrieval.changes import identified, stat_file
from zhcap.retrieval.describing import content_of
from zhcap.retrieval.photo_index import CLOSE_TO_PHOTO
from zhcap.retrieval.reranking import Reranker, mix
from zhcap.retrieval.store import Store
from zhcap.specs import SIGLIP2

# Model-written, of things that everyday photographs seldom show.
UNLIKELY = """显微镜下的细胞 火山喷发 月球表面的宇航员 恐龙骨架 水墨山水画 京剧脸谱
兵马俑 夜空中的极光 沙漠里的金字塔 深海里的水母 正在吃竹子的熊猫 胸部X光片 股票走势图
数学公式 黑洞 南极的企鹅 一只蜘蛛在结网 舞龙舞狮 手术室里的医生 拳击比赛
火箭发射 钻石戒指 地铁线路图 珊瑚礁""".split()
Queries = list[tuple[str, int]]  # Each with the number of its photo.


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def recall(ranks: list[int]) -> str:
    return " / ".join(f"{100 * np.mean(np.array(ranks) < k):.1f}" for k in (1, 5, 10))


class Collection:
    """A real index, filled from the feature cache. Captions play no part in the ranking."""

    def __init__(self, examples: list[Example], folder: Path) -> None:
        self.examples, self.images = examples, [str(example.file) for example in examples]
        self.photos = unit(photo_features(Encoder(SIGLIP2), photo_files(examples))[:])
        folder.mkdir()
        with closing(Store(folder, create=True)) as store, store.transaction(writing=True):
            for example, photo in zip(examples, self.photos, strict=True):
                store.put(identified(stat_file(example.file)), content_of(Caption(""), photo))
        self.index = zhcap.open_index(folder)

    def queries(self, photos: slice, each: int | None = None) -> Queries:
        numbered = list(enumerate(self.examples))[photos]
        return [(text, number) for number, example in numbered for text in example.captions[:each]]

    def tower_ranks(self, queries: Queries, rewrite=str) -> list[int]:
        cosines = text_features([rewrite(text) for text, _ in queries])[:] @ self.photos.T
        return [(row > row[own]).sum() for row, (_, own) in zip(cosines, queries, strict=True)]

    def search_ranks(self, queries: Queries) -> list[int]:
        return [self.rank([h.image for h in self.index.search(text)], n) for text, n in queries]

    def rank(self, found: list[str], own: int) -> int:
        return [*found, self.images[own]].index(self.images[own])


def recall_table(sets: dict[str, tuple[Collection, Queries]]) -> None:
    print_row("Sentences", "Two towers", "With spaces", "zhcap search")
    for name, (photos, queries) in sets.items():
        steps = photos.tower_ranks(queries), photos.tower_ranks(queries, spaced)
        print_row(f"{name} ({len(queries)})", *map(recall, (*steps, photos.search_ranks(queries))))


def closeness_table(photos: Collection, folder: Path, scratch: Path) -> None:
    rows = [line.split("\t") for line in (folder / "tags.tsv").read_text("utf-8").splitlines()[1:]]
    tags = sorted({tag for _, tags in rows for tag in tags.split()})[::4]
    sentences = [text for text, _ in photos.queries(slice(1, None, 4), 1)]
    others = Collection(photos.examples[:40:2], scratch / "others")
    print_row("Queries", "With a close match")
    for name, index, texts in (
        ("A sentence about an indexed photo", photos.index, sentences),
        ("One word that some photo is tagged with", photos.index, tags),
        ("The same sentences, over 20 other photos", others.index, sentences),
        ("Unlikely subjects", photos.index, UNLIKELY),
    ):
        share = np.mean([index.matches_well(index.search(text, 1)) for text in texts])
        print_row(f"{name} ({len(texts)})", f"{share:.0%}")
    pairs = (photos.photos @ photos.photos.T)[np.triu_indices(len(photos.photos), 1)]
    print_row("Pairs of different photos", f"{np.mean(pairs >= CLOSE_TO_PHOTO):.1%}")


def reranking_table(sets: dict[str, tuple[Collection, Queries]], matcher: str) -> None:
    reranker, shares = Reranker(matcher), (0, 0.25, 0.5, 0.75, 1)
    print_row("The matcher's share", *shares)
    for name, (photos, queries) in sets.items():
        ranks = {share: [] for share in shares}
        for text, own in queries:
            hits = photos.index.search(text, reranker.candidates)
            images, scores = [hit.image for hit in hits], np.array([hit.score for hit in hits])
            opinions = reranker.opinions(text, images)
            for share in shares:
                order = np.argsort(-mix(scores, opinions, share), kind="stable")
                ranks[share].append(photos.rank([images[row] for row in order], own))
        print_row(f"{name} ({len(queries)})", *map(recall, ranks.values()))


def main(data: Path, sections: list[str], matcher: str | None, scratch: Path) -> None:
    folder = data / "everyday"
    examples = sorted(load_examples(folder / "captions.tsv", folder), key=lambda e: e.name)
    everyday = Collection(examples, scratch / "everyday")
    flickr = Collection(load_dataset(data / "flickr8k-cn").split("val"), scratch / "flickr")
    validation = {
        "Everyday, tuning half": (everyday, everyday.queries(slice(0, None, 2))),
        "Flickr8k-CN validation": (flickr, flickr.queries(slice(0, None, 2), 1)),
    }
    if "recall" in sections:
        reported = everyday, everyday.queries(slice(1, None, 2))
        recall_table({"Everyday, other half": reported, **validation})
    if "closeness" in sections:
        closeness_table(everyday, folder, scratch)
    if "reranking" in sections and matcher:
        reranking_table(validation, matcher)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", default=["recall", "closeness", "reranking"])
    parser.add_argument("--matcher")
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), scratch=Path(scratch))
