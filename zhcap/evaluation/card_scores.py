"""A model's scores, as its card shows them."""

from pathlib import Path

import msgspec

from zhcap.captioning.options import CaptionOptions
from zhcap.evaluation.paper_tables import escape_markdown, recall_table, render, score_table
from zhcap.records import Recalls, Scores

_TITLES = {
    "val": "Validation split",
    "test": "Test split",
    "human": "Test split",
    "translated": "Test split, translated references",
}


def describe_test(testset: str, data: Path | None, options: CaptionOptions) -> str:
    """A title that tells this test from any other, and holds no folder."""
    title = _TITLES.get(testset) or Path(testset).resolve().name
    title += f" of {data.resolve().name}" if data and testset in _TITLES else ""
    usual, given = map(msgspec.structs.asdict, (CaptionOptions(), options))
    return ", ".join([title, *(f"{k} {value}" for k, value in given.items() if value != usual[k])])


def scores_text(result: Scores | Recalls, model: str, title: str) -> str:
    if isinstance(result, Recalls):
        table = recall_table(result)
    else:
        table = score_table([msgspec.structs.replace(result, system=model)])
    return f"### {escape_markdown(title)}\n\n{render(table, 'markdown')}"
