"""Print scores, for people or for programs."""

from collections.abc import Sequence
from pathlib import Path

from zhcap import writers
from zhcap.progress import log
from zhcap.records import Recalls, Scores

_METRICS = {
    **{f"bleu{n}": f"BLEU-{n}" for n in range(1, 5)},
    **{f"bleu{n}_nobp": f"BLEU-{n}, no brevity penalty" for n in range(1, 5)},
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}
_DIVERSITY = {
    "mean_length": "Mean length",
    "distinct_words": "Distinct words",
    "unique_captions": "Unique captions, %",
    "copied_from_training": "Copied from training, %",
}
_KEYWORDS = {"keyword_map": "Keyword mAP", "keyword_precision_at_5": "Keyword precision at 5"}


def report(results: Sequence[Scores], per_photo: Path | None, as_json: bool) -> None:
    if per_photo:
        rows = [
            ({"system": r.system} if r.system else {}) | row
            for r in results
            for row in r.per_photo or ()
        ]
        with writers.output_file(per_photo) as stream:
            (writers.write_table if per_photo.suffix.lower() == ".csv" else writers.write_jsonl)(
                rows, stream
            )
    for result in results:
        result.per_photo = None
        for note in result.notes:
            log.warning("%s%s", f"{result.system}: " if result.system else "", note)
    if as_json:
        print(writers.to_json(results if len(results) > 1 else results[0]))
        return
    _print_table(results)
    if by_character := [result.characters for result in results if result.characters]:
        _print_table(by_character, [result.system for result in results])


def report_recalls(result: Recalls, as_json: bool) -> None:
    if as_json:
        print(writers.to_json(result))
        return
    print(f"{'':18}{'R@1':>7}{'R@5':>7}{'R@10':>7}")
    print(
        f"{'Sentence to photo':18}"
        + "".join(f"{r:7.1f}" for r in result.sentence_to_photo.values())
    )
    print(
        f"{'Photo to sentence':18}"
        + "".join(f"{r:7.1f}" for r in result.photo_to_sentence.values())
    )
    print(f"Sum {result.rsum:.1f}, over {result.images} photos and {result.sentences} sentences")


def _print_table(results: Sequence[Scores], names: Sequence[str | None] = ()) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    ceiling = results[0].human_ceiling
    headers = [name or "Score (95% interval)" for name in names or [r.system for r in results]]
    table = Table("", *headers, *["Human ceiling"] * bool(ceiling), box=box.SIMPLE_HEAD)
    for column in table.columns:
        column.overflow = "fold"
    for key, label in _METRICS.items():
        table.add_row(
            label, *(_cell(r, key) for r in results), *([_number(ceiling[key])] if ceiling else [])
        )
    for labels, sources in ((_DIVERSITY, [r.diversity for r in results]), (_KEYWORDS, results)):
        for key, label in labels.items():
            if getattr(sources[0], key) is not None:
                table.add_row(label, *(_number(getattr(source, key)) for source in sources))
    table.add_row("Photos", *(str(result.images) for result in results))
    Console(markup=False, highlight=False).print(table)
    print(results[0].signature)


def _cell(result: Scores, key: str) -> str:
    text = _number(getattr(result, key))
    if key in result.intervals and getattr(result, key) is not None:
        text += " ({:.1f}–{:.1f})".format(*result.intervals[key])
    if result.p_values and key in result.p_values:
        text += f" p={result.p_values[key]:.3f}"
    return text


def _number(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)
