"""Train what is not yet trained, and print the tables of docs/results.md.

    python benchmarks/tables.py FLICKR8K_CN RUNS

It can be stopped and started again. Test captions go to benchmarks/results.
"""

import statistics
import sys
from pathlib import Path

from runs import keep_captions, trained, with_interval

import zhcap
from zhcap.data.dataset import load_dataset
from zhcap.records import Scores

ROWS = {
    "NIC": "cnic-visual-inception",
    "CNIC": "cnic-keywords-inception",
    "CNIC-X": "cnic-x-inception",
    "CNIC-H": "cnic-h-inception",
    "CNIC-C": "cnic-c-inception",
    "CNIC-HC": "cnic-hc-inception",
}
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


def main(data: Path, runs: Path) -> None:
    folders = {label: trained(recipe, data, runs) for label, recipe in ROWS.items()}
    files = {label: keep_captions(folder.name, [folder], data) for label, folder in folders.items()}
    members = list(folders.values())[2:]
    files["Ensemble, best caption"] = keep_captions("cnic-ensemble-inception", members, data)
    files["Ensemble, averaged"] = keep_captions(
        "cnic-ensemble-average-inception", members, data, ensemble="average"
    )
    for label, recipe in SIGLIP_ROWS.items():
        files[label] = keep_captions(recipe, [trained(recipe, data, runs)], data)

    human = data / "flickr8kzhc.caption.txt"
    for references in (human, load_dataset(data).translated):
        print(f"\n{references.name}\n\n{HEADER}")
        for label, scores in zip(
            files, zhcap.compare(list(files.values()), references), strict=True
        ):
            print(row(label, scores), flush=True)

    print("\n| Seed | NIC | CNIC-HC | p |\n|---|---|---|---|")
    ciders = []
    for seed in range(3):
        pair = [trained(ROWS[label], data, runs, seed) for label in ("NIC", "CNIC-HC")]
        nic, hc = zhcap.compare([keep_captions(f.name, [f], data) for f in pair], human)
        ciders.append((nic.cider, hc.cider))
        print(
            f"| {seed} | {nic.cider:.1f} | {hc.cider:.1f} | {hc.p_values['cider']:.3f} |",
            flush=True,
        )
    means = (
        f"{statistics.mean(c):.1f} ± {statistics.stdev(c):.1f}" for c in zip(*ciders, strict=True)
    )
    print(f"| Mean ± s.d. | {' | '.join(means)} | |")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
