"""Measure how well search finds photos, and print the tables of docs/search.md.

    python benchmarks/search_quality.py DATA [SECTION...] [--matcher FOLDER]

DATA holds flickr8k-cn/, everyday/, album/ and coco-objects.tsv. For tuning are the first, third,
fifth… everyday photo by name, and the album's pictures whose names end in 0, 4, 8 or c.
Sections: recall, album, absence, closeness, and reranking, which needs --matcher; flickr adds
its rows to the first and the last. The built-in model gives the tags.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from collections_for_search import WRITTEN_GROUPS, Collection, Queries, album_labels, is_for_tuning

from zhcap.data.dataset import Example, load_dataset, load_examples
from zhcap.encoders.text_tower import spaced
from zhcap.retrieval.photo_index import CLOSE_TO_PHOTO
from zhcap.retrieval.reranking import Reranker, mix

# Model-written, of things that everyday photographs seldom show.
UNLIKELY = """显微镜下的细胞 火山喷发 月球表面的宇航员 恐龙骨架 水墨山水画 京剧脸谱
兵马俑 夜空中的极光 沙漠里的金字塔 深海里的水母 正在吃竹子的熊猫 胸部X光片 股票走势图
数学公式 黑洞 南极的企鹅 一只蜘蛛在结网 舞龙舞狮 手术室里的医生 拳击比赛
火箭发射 钻石戒指 地铁线路图 珊瑚礁""".split()
NONSENSE = """poiuytre mnbvcx ffffff dkslfj qazwsx 987654 zzz 呃呃呃 阿道夫撒旦 了了了 哦 sdfsdf
kjhkjh 发生的发 abc123 谢谢""".split()
ABSENT = {
    "人": "person",
    "猫": "cat",
    "狗": "dog",
    "汽车": "car",
    "椅子": "chair",
    "雨伞": "umbrella",
}
SECTIONS = "recall flickr album absence closeness reranking".split()
SCENES = "街道 海滩 厨房 客厅 草地 卧室".split()


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def recall(ranks: list[int]) -> str:
    return " / ".join(f"{100 * np.mean(np.array(ranks) < k):.1f}" for k in (1, 5, 10))


def recall_table(sets: dict[str, tuple[Collection, Queries]]) -> None:
    print_row("Sentences", "Two towers", "With spaces", "zhcap search")
    for name, (photos, queries) in sets.items():
        steps = photos.tower_ranks(queries), photos.tower_ranks(queries, spaced)
        print_row(f"{name} ({len(queries)})", *map(recall, (*steps, photos.search_ranks(queries))))


def album_table(album: Collection, labels: list[dict]) -> None:
    """A query is right if it finds any picture that is labelled with it."""
    by_image = dict(zip(album.images, labels, strict=True))

    def share(queries: list[str], key: str, top: int) -> str:
        found = (album.index.search(query, top) for query in queries)
        right = [
            any(query in by_image[hit.image][key] for hit in hits)
            for query, hits in zip(queries, found, strict=True)
        ]
        return f"{np.mean(right):.0%} of {len(right)}"

    print_row("Half", "Phrase in a sign, screenshot or receipt", "Any phrase", "Subject")
    for name, is_tuning in ("Other", False), ("Tuning", True):
        half = [label for label in labels if is_for_tuning(label) == is_tuning]
        written = [label for label in half if label["group"] in WRITTEN_GROUPS]
        phrases = ([text for label in each for text in label["text"]] for each in (written, half))
        subjects = [label["subject"][0] for label in half]
        print_row(name, *(share(p, "text", 3) for p in phrases), share(subjects, "subject", 1))


def absence_table(photos: Collection, objects: Path) -> None:
    rows = (line.split("\t") for line in objects.read_text("utf-8").splitlines())
    shown = {name: classes.split(",") for name, classes in rows}
    reported = set(photos.images[1::2])

    def has_it(query: str, thing: str) -> list[bool]:
        hits = [hit for hit in photos.index.search(query, 100) if hit.image in reported]
        return [thing in shown.get(Path(hit.image).name, ()) for hit in hits[:5]]

    print_row("Query", "First five results that show the thing")
    for form in ("{scene}", "没有{thing}的{scene}", "不是{thing}"):
        for name, things in ("people", ["人"]), ("the others", list(ABSENT)[1:]):
            queries = {(form.format(scene=s, thing=t), ABSENT[t]) for s in SCENES for t in things}
            found = [each for query in queries for each in has_it(*query)]
            print_row(f"{form}, {name} ({len(queries)})", f"{np.mean(found):.0%}")


def closeness_table(photos: Collection, folder: Path, scratch: Path) -> None:
    rows = [line.split("\t") for line in (folder / "tags.tsv").read_text("utf-8").splitlines()[1:]]
    reported = {Path(image).stem for image in photos.images[1::2]}
    tags = sorted({t for name, tags in rows if Path(name).stem in reported for t in tags.split()})
    sentences = [text for text, _ in photos.queries(slice(1, None, 4), 1)]
    others = Collection(photos.examples[:40:2], scratch / "others")
    print_row("Queries", "With a close match")
    for name, index, texts in (
        ("A sentence about an indexed photo", photos.index, sentences),
        ("One word that some photo is tagged with", photos.index, tags[::3]),
        ("The same sentences, over 20 other photos", others.index, sentences),
        ("Unlikely subjects", photos.index, UNLIKELY),
        ("Nonsense", photos.index, NONSENSE),
    ):
        share = np.mean([index.matches_well(index.search(text)) for text in texts])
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
    validation = {"Everyday, tuning half": (everyday, everyday.queries(slice(0, None, 2)))}
    if "flickr" in sections:
        flickr = Collection(load_dataset(data / "flickr8k-cn").split("val"), scratch / "flickr")
        validation["Flickr8k-CN validation"] = flickr, flickr.queries(slice(0, None, 2), 1)
    if "recall" in sections:
        reported = everyday, everyday.queries(slice(1, None, 2))
        recall_table({"Everyday, other half": reported, **validation})
    if "album" in sections:
        labels = album_labels(data)
        pictures = [
            Example(each["image"], data / "album/images" / each["image"]) for each in labels
        ]
        album_table(Collection(pictures, scratch / "album"), labels)
    if "absence" in sections:
        absence_table(everyday, data / "coco-objects.tsv")
    if "closeness" in sections:
        closeness_table(everyday, folder, scratch)
    if "reranking" in sections and matcher:
        reranking_table(validation, matcher)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", default=SECTIONS)
    parser.add_argument("--matcher")
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), scratch=Path(scratch))
