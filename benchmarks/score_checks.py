"""Check that scores tell true captions from false ones (docs/beyond-overlap.md).

    python benchmarks/score_checks.py DATA

DATA holds album/, everyday/ and coco-objects.tsv. Only the photos kept for reporting are read.
A photo's first caption is the true one, and any others are its references.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np
import rjieba
from runs import print_table

import zhcap
from zhcap.evaluation import labels
from zhcap.evaluation.pairing import References

Captions = dict[str, str]
WITHOUT_REFERENCES = ["clip_score", "chair_s", "chair_i", "object_recall"]
WITH_REFERENCES = ["ref_clip_score", "content_precision", "content_recall", "content_f1", "cider"]


def shuffled(true: Captions) -> Captions:
    """Each photo gets another's caption."""
    order = random.Random(0).sample(list(true), len(true))
    return {photo: true[other] for photo, other in zip(order, order[1:] + order[:1], strict=True)}


def noun_swapped(true: Captions) -> Captions:
    """One noun gives way to another caption's. jieba finds them, so the lexicon has no say."""
    draw = random.Random(0)
    nouns = {p: [w for w, tag in rjieba.tag(text) if tag == "n"] for p, text in true.items()}
    pool = [noun for own in nouns.values() for noun in own]
    return {
        photo: text.replace(
            draw.choice(nouns[photo]), draw.choice([n for n in pool if n not in text]), 1
        )
        for photo, text in true.items()
        if nouns[photo]
    }


def checks(name: str, texts: dict[str, list[str]], keys: list[str], **options) -> list[list[str]]:
    swapped = noun_swapped({photo: group[0] for photo, group in texts.items()})
    if keys is WITH_REFERENCES:
        options["references"] = {p: texts[p][1:] for p in swapped if len(texts[p]) > 1}
    true = {photo: texts[photo][0] for photo in options.get("references", swapped)}
    systems = [true, shuffled(true), {photo: swapped[photo] for photo in true}]
    first, *others = zhcap.compare(systems, per_photo=True, **options)
    rows = []
    for key in keys:
        cells = [f"{name}, {first.images}", labels.METRICS[key], f"{getattr(first, key):.1f}"]
        for other in others:
            pairs = zip(first.per_photo, other.per_photo, strict=True)
            lead = np.array([(ours[key] or 0) - (theirs[key] or 0) for ours, theirs in pairs])
            lead *= -1 if key in labels.LOWER_IS_BETTER else 1
            cells.append(f"{getattr(other, key):.1f}")
            cells.append(f"{100 * (lead > 1e-9).mean():.0f} / {100 * (lead < -1e-9).mean():.0f}")
        rows.append([*cells, f"{max(other.p_values[key] for other in others):.3f}"])
    return rows


def main(data: Path) -> None:
    lines = (data / "album" / "labels.jsonl").read_text("utf-8").splitlines()
    album = {
        r["image"]: r for r in map(json.loads, lines) if Path(r["image"]).stem[-1] not in "048c"
    }
    subjects = {name: [r["subject"][0], *["人"] * r["people"]] for name, r in album.items()}
    everyday = dict(sorted(References(data / "everyday" / "captions.tsv").texts.items())[1::2])
    sets = {
        "album": ({name: r["captions"] for name, r in album.items()}, subjects),
        "everyday": (everyday, data / "coco-objects.tsv"),
    }
    rows = []
    for name, (texts, objects) in sets.items():
        rows += checks(name, texts, WITHOUT_REFERENCES, images=data / name, objects=objects)
        rows += checks(name, texts, WITH_REFERENCES, images=data / name)
    header = [
        "Photos",
        "Score",
        "True",
        "Shuffled",
        "Won / lost",
        "Noun swapped",
        "Won / lost",
        "p",
    ]
    print_table("True captions against false ones", header, rows)

    systems = {
        "A short true caption": {name: r["captions"][0] for name, r in album.items()},
        "A long true caption": (long := {name: r["detailed"] for name, r in album.items()}),
        "Another photo's long caption": shuffled(long),
        "One sentence for every photo": dict.fromkeys(album, "桌子上放着一盘食物。"),
    }
    references = {name: r["captions"][1:] for name, r in album.items()}
    results = zhcap.compare(
        list(systems.values()), references, names=list(systems), images=data / "album"
    )
    keys = ["bleu4", "cider", "content_precision", "content_recall", "content_f1", "clip_score"]
    print(f"\n{zhcap.table(results, metrics=keys)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
