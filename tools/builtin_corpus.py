"""Gather and filter what the built-in model learns from."""

import csv
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from zhcap.data.dataset import load_dataset
from zhcap.keywords.lexicon import THINGS, shipped_lexicon
from zhcap.keywords.segmenting import segment
from zhcap.keywords.slots import DETAILED, LENGTHS
from zhcap.text.forms import normalize, unsegment
from zhcap.text.vocabulary import without_full_stop

OWN = Path(__file__).parent.parent / "builtin_data"
FLICKR_PHOTOS, FLICKR_CAPTIONS = 1500, 2  # Each photo costs a pass of the encoder.
# Each file's voice in configs/builtin.yaml. The descriptions come first, since a concept's first
# long sentence is embedded with its names. They are too ornate for a small decoder to imitate.
OWN_SENTENCES = {
    "descriptions.tsv": "foreign",
    "sentences.tsv": "imagined",
    "detailed.tsv": "imagined",
    "wording.tsv": "imagined",
}
# The most sentences taken from each public file, and their voice in configs/builtin.yaml.
# Translations and video captions read less well.
PUBLIC = {
    "everyday/sentences.tsv": (25_000, "human"),
    "sentences/xm3600.tsv": (2000, "foreign"),
    "sentences/xflickrco.tsv": (800, "foreign"),
    "sentences/flickr30k-cn-test.tsv": (600, "foreign"),
    "sentences/vatex-val.tsv": (600, "foreign"),
    "sentences/3am.tsv": (400, "foreign"),
}
# Sequences, sounds, guesses, talk about the picture itself, and names.
UNFIT = re.compile(
    "然后|之后|接着|随后|开始|声|说话|讲|视频|似乎|好像|可能|应该|图片|照片|图中|这|那|我|它|他|她"
    '|左|右|[a-zA-Z]{2}|[0-9·《“"?!:;(.]'
)
WRITING = re.compile("(?<=，)上面(有|印着|写着)文字(?=，|$)")
BLANK_CAPTIONS = {
    "漆黑的画面": ["漆黑的画面，看不清内容", "漆黑的画面，什么也看不清"],
    "噪点": ["画面上只有噪点，看不清内容", "满是噪点，什么也看不清"],
    "模糊的画面": ["模糊的画面，看不清内容", "模糊的画面，什么也看不清"],
}
Row = tuple[str, str, str, str]  # Photo, caption, tags, split.


def write_corpus(data: Path, folder: Path) -> tuple[Path, Path]:
    """A table of photos with their captions, and one of sentences."""
    folder.mkdir(parents=True, exist_ok=True)
    pairs = [*pool_pairs(data), *flickr_pairs(data), *blank_pairs(data, folder)]
    sentences = [
        (row["caption"], f"{row.get('tags', '')} {voice}".strip())
        for name, voice in OWN_SENTENCES.items()
        for row in read_table(OWN / name)
    ]
    sentences += quoting([row[1] for row in pairs] + [text for text, _ in sentences])
    for name, (most, voice) in PUBLIC.items():
        rows = read_table(data / name)
        # The other rows of 3AM are news and alt text.
        texts = [row["caption"] for row in rows if not row.get("id", "").startswith("cc")]
        fit = sorted({text for text in map(cleaned, texts) if is_fit(text)}, key=stable_order)
        sentences += [(text, voice) for text in fit[:most]]
    return (
        write_table(folder / "pairs.tsv", ("image", "caption", "tags", "split"), pairs),
        write_table(folder / "sentences.tsv", ("caption", "tags"), sentences),
    )


def quoting(captions: list[str]) -> list[tuple[str, str]]:
    """Detailed captions that mention writing, again with a quotation in its place."""
    phrases = cycle(sorted({phrase for text in captions for phrase in re.findall("“.+?”", text)}))
    return [
        (WRITING.sub(f"上面写着{next(phrases)}", text), "imagined")
        for text in captions
        if len(text) >= LENGTHS[DETAILED] and WRITING.search(text)
    ]


def pool_pairs(data: Path) -> Iterator[Row]:
    for line in (OWN / "pool.jsonl").read_text("utf-8").splitlines():
        label = json.loads(line)
        split = "val" if stable_order(label["image"]) % 16 == 0 else "train"
        subject, *others = label["tags"]
        known = [tag for tag in others if tag in shipped_lexicon().number]
        tags = " ".join(dict.fromkeys([subject, *known, *things_in(label["description"])]))
        for caption in (*label["captions"], *label["detailed"]):
            yield str(data / "pool/images" / label["image"]), caption, f"{tags} seen", split


def flickr_pairs(data: Path) -> Iterator[Row]:
    """Of each photo's five captions, those that the others agree with most."""
    for example in load_dataset(data / "flickr8k-cn").split("train")[:FLICKR_PHOTOS]:
        counts = Counter(character for text in example.captions for character in set(text))
        fit = sorted({text for text in map(cleaned, example.captions) if is_fit(text)})
        fit.sort(key=lambda text: -sum(counts[character] - 1.5 for character in set(text)))
        yield from ((str(example.file), text, "human", "train") for text in fit[:FLICKR_CAPTIONS])


def blank_pairs(data: Path, folder: Path) -> Iterator[Row]:
    """Frames with nothing to see: a covered lens, bare noise, and a photo far out of focus."""
    random, photos = np.random.default_rng(0), sorted((data / "pool/images").glob("COCO*"))
    for number in range(120):
        kind, side = list(BLANK_CAPTIONS)[number % 3], int(random.choice([224, 400, 800]))
        noise = random.normal(size=(side, side, random.choice([1, 3])))
        if kind == "漆黑的画面":
            glow = np.linspace(0, random.uniform(0, 14), side)[:, None]
            pixels = random.uniform(2, 16, 3) + glow + random.uniform(3, 14) * noise
        elif kind == "噪点":
            pixels = random.uniform(70, 190) + random.uniform(25, 70) * noise + np.zeros(3)
        else:
            photo = Image.open(photos[number]).convert("RGB").resize((side, side))
            blurred = photo.filter(ImageFilter.GaussianBlur(side * random.uniform(0.09, 0.2)))
            pixels = np.asarray(blurred) + random.uniform(0, 3) * noise
        file = folder.resolve() / f"blank-{number}.jpg"
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, quality=90)
        yield from ((str(file), text, f"{kind} seen", "train") for text in BLANK_CAPTIONS[kind])


def cleaned(text: str) -> str:
    return unsegment(normalize(without_full_stop(text)))


def is_fit(text: str) -> bool:
    """One short, plain sentence, which names at least one thing of the lexicon and none twice."""
    if not 6 <= len(text) < LENGTHS[DETAILED] or UNFIT.search(text) or "。" in text:
        return False
    things = things_in(text)
    return 0 < len(things) == len(set(things))


def things_in(text: str) -> list[str]:
    lexicon = shipped_lexicon()
    known = (word for word in segment(text, lexicon) if word in lexicon.number)
    concepts = (lexicon.concepts[lexicon.number[word]] for word in known)
    return [concept.name for concept in concepts if concept.kind in THINGS]


def stable_order(text: str) -> int:
    return zlib.crc32(text.encode())


def read_table(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def write_table(file: Path, header: tuple[str, ...], rows: list) -> Path:
    file.write_text("".join("\t".join(row) + "\n" for row in [header, *rows]), "utf-8")
    return file
