"""Print scores, for people or for programs."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.cells import cell_len

from zhcap.captioning import writers
from zhcap.captioning.writers.formats import one_line
from zhcap.common.progress import log
from zhcap.errors import UsageError
from zhcap.evaluation import labels, paper_tables
from zhcap.evaluation.seeds import by_system
from zhcap.records import Recalls, Scores

Row = list[str]
_GAP = "   "


@dataclass
class Display:
    as_json: bool
    table: str | None
    metrics: Sequence[str]

    def __post_init__(self) -> None:
        if self.as_json and self.table:
            raise UsageError("--json and --table both take standard output; drop one")
        if self.metrics and not self.table:
            raise UsageError("--metrics chooses the columns of --table; add that")
        paper_tables.check_request(self.table, self.metrics)


def report(results: Sequence[Scores], per_photo: Path | None, display: Display) -> None:
    if per_photo:
        _write_per_photo(results, per_photo)
    for result in results:
        result.per_photo = None
    for system, note in dict.fromkeys((r.system, note) for r in results for note in r.notes):
        log.warning("%s%s", f"{system}: " if system else "", note)
    if display.as_json:
        print(writers.to_json(results if len(results) > 1 else results[0]))
        return
    by_character = [result.characters for result in results if result.characters]
    for number, each in enumerate(filter(None, (results, by_character))):
        print(end="\n" * number)
        if display.table:
            print(
                paper_tables.render(paper_tables.score_table(each, display.metrics), display.table)
            )
        else:
            _print_scores(each)


def report_recalls(result: Recalls, display: Display) -> None:
    table = paper_tables.recall_table(result)
    if display.as_json:
        print(writers.to_json(result))
    elif display.table:
        print(paper_tables.render(table, display.table))
    else:
        _print_columns([table.header, *([cell.text for cell in row] for row in table.rows)])
        print(*table.notes)


def _write_per_photo(results: Sequence[Scores], file: Path) -> None:
    has_seeds, rows = len(by_system(results)) < len(results), []
    for runs in by_system(results).values():
        for number, run in enumerate(runs, 1):
            system = {"system": run.system} if run.system else {}
            rows += [
                system | ({"run": number} if has_seeds else {}) | r for r in run.per_photo or ()
            ]
    with writers.output_file(file) as stream:
        if (suffix := file.suffix.lower()) == ".csv":
            writers.write_table(rows, stream)
        else:
            writers.write_jsonl([rows] if suffix == ".json" else rows, stream)


def _print_scores(results: Sequence[Scores]) -> None:
    metrics = labels.measured(results)
    rows = [["", *(_heading(results, number) for number in range(len(results)))]]
    rows += [[label, *(_cell(r, key) for r in results)] for key, label in metrics.items()]
    for runs in by_system(results).values():
        if spreads := runs[0].over_seeds:
            cells = (f"{s.mean:.1f} ± {s.sd:.1f}" if (s := spreads.get(k)) else "" for k in metrics)
            _add_column(rows, [one_line(f"{runs[0].system}, mean ± s.d."), *cells])
    if ceiling := results[0].human_ceiling:
        _add_column(rows, ["Human ceiling", *(labels.number(ceiling.get(key)) for key in metrics)])
    _print_columns([*rows, *labels.other_rows(results)])
    print(*labels.length_footnotes(results), results[0].signature, sep="\n")


def _heading(results: Sequence[Scores], number: int) -> str:
    result = results[number]
    run = sum(other.system == result.system for other in results[: number + 1])
    name = one_line(result.system or "Score (95% interval)")
    return f"{name}, run {run}" if result.over_seeds else name


def _add_column(rows: list[Row], cells: Row) -> None:
    for row, cell in zip(rows, cells, strict=True):
        row.append(cell)


def _cell(result: Scores, key: str) -> str:
    value = labels.number(getattr(result, key)) + "*" * labels.misleads(result, key)
    return " ".join(
        filter(None, (value, labels.interval(result, key), labels.significance(result, key)))
    )


def _print_columns(rows: list[Row]) -> None:
    """No cell is ever folded. Columns that a terminal has no room for make a further table."""
    rows = [row + [""] * (len(rows[0]) - len(row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    tables = [[0, 1]]
    for column in range(2, len(widths)):
        if sum(widths[n] + len(_GAP) for n in tables[-1]) + widths[column] > room:
            tables.append([0])
        tables[-1].append(column)
    for columns in tables:
        lines = [
            _GAP.join(row[n] + " " * (widths[n] - cell_len(row[n])) for n in columns)
            for row in rows
        ]
        lines.insert(1, "─" * cell_len(lines[0]))
        print(*map(str.rstrip, lines), "", sep="\n")
