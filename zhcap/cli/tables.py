"""Print scores, for people or for programs."""

from collections.abc import Sequence
from pathlib import Path

from zhcap.captioning import writers
from zhcap.common.progress import log
from zhcap.evaluation import labels
from zhcap.records import Recalls, Scores


def report(results: Sequence[Scores], per_photo: Path | None, as_json: bool) -> None:
    if per_photo:
        rows = [
            ({"system": r.system} if r.system else {}) | row
            for r in results
            for row in r.per_photo or ()
        ]
        with writers.output_file(per_photo) as stream:
            if (suffix := per_photo.suffix.lower()) == ".csv":
                writers.write_table(rows, stream)
            else:
                writers.write_jsonl([rows] if suffix == ".json" else rows, stream)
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
    for key, label in labels.METRICS.items():
        human = [labels.number(ceiling[key])] if ceiling else []
        table.add_row(label, *(_cell(result, key) for result in results), *human)
    for row in labels.other_rows(results):
        table.add_row(*row)
    Console(markup=False, highlight=False).print(table)
    print(results[0].signature)


def _cell(result: Scores, key: str) -> str:
    value = labels.number(getattr(result, key))
    return " ".join(
        filter(None, (value, labels.interval(result, key), labels.significance(result, key)))
    )
