"""Results as a table to paste into a paper: a row for each system, in Markdown or LaTeX."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from zhcap.config import unknown_setting
from zhcap.errors import UsageError
from zhcap.evaluation import labels
from zhcap.evaluation.seeds import by_system, spread
from zhcap.records import Recalls, Scores

STYLES = ("markdown", "latex")
_LEVEL = 0.05
_HEADINGS = labels.METRICS | {"content_precision": "Content P", "content_recall": "Content R"}
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    # After a line break, LaTeX would read these two as its options.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "↓": r"$\downarrow$",
    "†": r"\dag{}",
}


class Cell(NamedTuple):
    text: str
    bold: bool = False


class Table(NamedTuple):
    header: list[str]
    rows: list[list[Cell]]  # The first cell names the row.
    notes: list[str]
    signature: str = ""


def check_request(style: str | None, metrics: Sequence[str] = ()) -> None:
    if style not in (None, *STYLES):
        raise UsageError(f"unknown table '{style}'; use {' or '.join(STYLES)}")
    if unknown := [key for key in metrics if key not in labels.METRICS]:
        raise unknown_setting(unknown[0], labels.METRICS)


def score_table(results: Sequence[Scores], metrics: Sequence[str] = ()) -> Table:
    """Results that share a name are one system's seeds, and make one row."""
    systems = by_system(results)
    keys = list(metrics) or [key for key in labels.measured(results) if "nobp" not in key]
    spreads = {key: [spread(runs, key) for runs in systems.values()] for key in keys}
    has_seeds = len(systems) < len(results)
    rows = [
        [
            Cell(name if isinstance(name, str) else f"System {name}"),
            *[Cell(str(len(runs)))] * has_seeds,
        ]
        for name, runs in systems.items()
    ]
    # The photo bootstrap says nothing of the variation between seeds.
    testable = [len(runs) == 1 and not has_seeds for runs in systems.values()]
    for key, column in spreads.items():
        means = [round(each.mean, 1) for each in column if each]
        best = (min if key in labels.LOWER_IS_BETTER else max)(means) if len(means) > 1 else None
        for row, runs, each, tested in zip(rows, systems.values(), column, testable, strict=True):
            text = labels.number(each.mean if each else None)
            text += f" ± {each.sd:.1f}" if each and each.sd is not None else ""
            text += "†" * (tested and (runs[0].p_values or {}).get(key, 1) < _LEVEL)
            text += "*" * any(labels.misleads(run, key) for run in runs)
            row.append(Cell(text, each is not None and round(each.mean, 1) == best))
    notes = [f"Scores ×100 on {results[0].images:,} photos."]
    notes += ["Mean ± sample s.d. over seeds."] * has_seeds
    if any("†" in cell.text for row in rows for cell in row[1:]):
        notes.append(f"† Differs from the first row, p < {_LEVEL} by a paired bootstrap.")
    notes += labels.length_footnotes(results)
    if ceiling := results[0].human_ceiling:
        human = (Cell(labels.number(ceiling.get(key))) for key in keys)
        rows.append([Cell("Human ceiling"), *[Cell("")] * has_seeds, *human])
    header = ["System", *["Seeds"] * has_seeds, *(_HEADINGS[key] for key in keys)]
    return Table(header, rows, notes, results[0].signature)


def recall_table(result: Recalls) -> Table:
    directions = {
        "Sentence to photo": result.sentence_to_photo,
        "Photo to sentence": result.photo_to_sentence,
    }
    rows = [
        [Cell(name), *(Cell(labels.number(value)) for value in recalls.values())]
        for name, recalls in directions.items()
    ]
    note = f"Sum {result.rsum:.1f}, over {result.images} photos and {result.sentences} sentences"
    return Table(["Direction", "R@1", "R@5", "R@10"], rows, [note])


def render(table: Table, style: str) -> str:
    check_request(style)
    return _markdown(table) if style == "markdown" else _latex(table)


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", " ".join(text.split()))


def _markdown(table: Table) -> str:
    def line(cells: Sequence[Cell]) -> str:
        texts = (("**{}**" if c.bold else "{}").format(escape_markdown(c.text)) for c in cells)
        return f"| {' | '.join(texts)} |"

    rule = "|---|" + "---:|" * (len(table.header) - 1)
    lines = [line([*map(Cell, table.header)]), rule, *map(line, table.rows)]
    signature = f" `{table.signature}`" if table.signature else ""
    return "\n".join([*lines, "", escape_markdown(" ".join(table.notes)) + signature])


def _latex(table: Table) -> str:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(mark, mark) for mark in " ".join(text.split()))

    def line(cells: Sequence[Cell]) -> str:
        texts = (f"\\textbf{{{escape(c.text)}}}" if c.bold else escape(c.text) for c in cells)
        return f"  {' & '.join(texts)} \\\\"

    signature = r"\textbar\allowbreak{}".join(map(escape, table.signature.split("|")))
    notes = f"{escape(' '.join(table.notes))} {signature}".strip()
    # Only the tabular, which fits any thesis template's own float and caption.
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            f"\\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
            r"  \toprule",
            line([*map(Cell, table.header)]),
            r"  \midrule",
            *map(line, table.rows),
            r"  \bottomrule",
            r"\end{tabular}",
            "",
            f"{{\\footnotesize\\raggedright {notes}\\par}}",
        ]
    )
