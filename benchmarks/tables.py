"""Train what is not yet trained, and print the tables of docs/results.md.

    python benchmarks/tables.py FLICKR8K_CN [RUNS]

It can be stopped and started again. Test captions go to benchmarks/results.
Without RUNS it trains nothing, and prints the tables from there.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

from runs import (
    RESULTS,
    keep_captions,
    p_value,
    print_captioners,
    print_table,
    trained,
    with_interval,
)

import zhcap
from zhcap.data.dataset import load_dataset
from zhcap.records import Scores

ROWS = {
    "NIC": "cnic-visual-inception",
    "CNIC-X": "cnic-x-inception",
    "CNIC-H": "cnic-h-inception",
    "CNIC-C": "cnic-c-inception",
    "CNIC-HC": "cnic-hc-inception",
}
FURTHER_ROWS = {
    "CNIC-HC, self-critical": "cnic-hc-scst-inception",
    "Four fusions, averaged": "cnic-ensemble-inception",
}
BEST_CAPTION = "cnic-ensemble-best-inception-plain"
KEYWORDS_ALONE = "cnic-keywords-inception"
PLAIN = {"consensus": 0, "beam_size": 3}
SIGLIP_ROWS = {"NIC, SigLIP 2": "cnic-visual-siglip2", "CNIC-HC, SigLIP 2": "cnic-hc-siglip2"}
HEADER = (
    "| Model | BLEU-1 | BLEU-2 | BLEU-3 | BLEU-4 | METEOR | ROUGE-L | CIDEr |\n" + "|---" * 8 + "|"
)


def row(label: str, scores: Scores) -> str:
    bleu = [
        f"{getattr(scores, f'bleu{n}'):.1f} / {getattr(scores, f'bleu{n}_nobp'):.1f}"
        for n in range(1, 5)
    ]
    others = [with_interval(scores, metric) for metric in ("meteor", "rouge_l", "cider")]
    return f"| {' | '.join([label, *bleu, *others])} |"


def train_all(data: Path, runs: Path) -> None:
    for recipe in (ROWS | FURTHER_ROWS).values():
        model = trained(recipe, data, runs)
        keep_captions(recipe, [model], data)
        keep_captions(f"{recipe}-plain", [model], data, **PLAIN)
    members = [runs / recipe for recipe in list(ROWS.values())[1:]]
    keep_captions(BEST_CAPTION, members, data, ensemble="best", **PLAIN)
    for recipe in (*ROWS.values(), KEYWORDS_ALONE):
        out, fusion = runs / "unbalanced" / recipe, recipe.split("-")[1]
        zhcap.train(data, config="cnic-unbalanced", fusion=fusion, out=out, resume=True)
        keep_captions(f"unbalanced/{recipe}", [out], data)
    for recipe in SIGLIP_ROWS.values():
        keep_captions(recipe, [trained(recipe, data, runs)], data)


def compare(names: Iterable[str], references: Path) -> list[Scores]:
    return zhcap.compare([RESULTS / f"{name}.jsonl" for name in names], references)


def print_papers_tables(data: Path, human: Path) -> None:
    rows = ROWS | FURTHER_ROWS | SIGLIP_ROWS
    for references in (human, load_dataset(data).translated):
        print(f"\n{references.name}\n\n{HEADER}")
        for label, scores in zip(rows, compare(rows.values(), references), strict=True):
            print(row(label, scores), flush=True)


def print_ablation(human: Path) -> None:
    columns = [
        compare((name.format(recipe) for recipe in ROWS.values()), human)
        for name in ("unbalanced/{}", "{}-plain", "{}")
    ]
    cells = [
        [label, *(f"{each.cider:.1f}" for each in found), p_value(found[1])]
        for label, *found in zip(ROWS, *columns, strict=True)
    ]
    (alone,) = compare([f"unbalanced/{KEYWORDS_ALONE}"], human)
    cells.append(["Keywords alone", f"{alone.cider:.1f}", "", "", ""])
    header = ["Model", "Unbalanced", "Balanced", "With the consensus", "p, balanced"]
    print_table("Do keywords help?", header, cells)


def main(data: Path, runs: Path | None = None) -> None:
    if runs:
        train_all(data, runs)
    human = data / "flickr8kzhc.caption.txt"
    print_papers_tables(data, human)
    print_ablation(human)
    rows = {"CNIC-HC": ROWS["CNIC-HC"]} | FURTHER_ROWS
    plain = {label: f"{recipe}-plain" for label, recipe in rows.items()}
    print_captioners("Beam 3", plain | {"Ensemble, best caption": BEST_CAPTION}, data)
    print_captioners("With the consensus", rows, data)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
