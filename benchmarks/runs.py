"""Train recipes, and keep what they make of the test photos. Finished work is not repeated."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

import zhcap
from zhcap.captioning.options import CaptionOptions
from zhcap.captioning.writers import output_file, write_jsonl
from zhcap.common.files import write_bytes
from zhcap.config import read_recipe
from zhcap.evaluation.options import ScoreOptions
from zhcap.evaluation.testsets import evaluate_model
from zhcap.records import Caption, Scores

RESULTS = Path(__file__).parent / "results"


def trained(recipe: str, data: Path, runs: Path, seed: int | None = None) -> Path:
    out = runs / (f"{recipe}-seed{seed}" if seed else recipe)
    if not (out / "model.json").exists():
        start = read_recipe(recipe).get("init")
        init = start and trained(Path(start).name, data, runs)
        zhcap.train(data, config=recipe, seed=seed, init=init, out=out, resume=True)
    return out


def keep_captions(name: str, models: Sequence[Path], data: Path, **options: object) -> Path:
    """The models' captions of the test photos, as a file of results."""
    how = CaptionOptions(**options), ScoreOptions()
    _, captions, _ = evaluate_model(zhcap.load(models), "human", data, None, *how)
    with output_file(RESULTS / f"{name}.jsonl") as stream:
        write_jsonl((Caption(each.image, each.caption) for each in captions), stream)
    return RESULTS / f"{name}.jsonl"


def keep_json(file: Path, value: object) -> None:
    write_bytes(file, msgspec.json.encode(value) + b"\n")


def with_interval(scores: Scores, metric: str) -> str:
    return "{:.1f} ({:.1f}–{:.1f})".format(getattr(scores, metric), *scores.intervals[metric])


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |", flush=True)


def p_value(scores: Scores) -> str:
    return f"{scores.p_values['cider']:.3f}" if scores.p_values else ""


def print_captioners(title: str, rows: dict[str, str], data: Path) -> None:
    files = [RESULTS / f"{name}.jsonl" for name in rows.values()]
    cells = [
        [
            label,
            f"{scores.bleu4:.1f}",
            f"{scores.rouge_l:.1f}",
            with_interval(scores, "cider"),
            p_value(scores),
            f"{scores.diversity.unique_captions:.0f}%",
        ]
        for label, scores in zip(
            rows, zhcap.compare(files, data / "flickr8kzhc.caption.txt"), strict=True
        )
    ]
    print_table(title, ["Model", "BLEU-4", "ROUGE-L", "CIDEr", "p", "Unique"], cells)
