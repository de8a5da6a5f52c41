"""Captions in CSV, TSV and spreadsheets, with or without a header."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from zhcap.data import headers
from zhcap.data.entries import SPLIT_NAMES, Columns, Entry, has_photo_suffix
from zhcap.data.headers import Layout
from zhcap.data.workbook_limits import check_workbook_size
from zhcap.errors import DataError, first_line
from zhcap.text.forms import HAN

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb")
_SEPARATORS = "\t,;|，； "
_HEAD_ROWS = 50  # How far down the header may be.
_FORMULA = re.compile(r"'*\s*[-=+@＝＋－＠]")
Row = list[str]


def escape_formula(cell: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe for text."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def read_workbook(path: Path, columns: Columns) -> list[Entry]:
    from python_calamine import CalamineError, CalamineWorkbook

    check_workbook_size(path)
    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        tables = {name: _sheet_rows(book.get_sheet_by_name(name)) for name in book.sheet_names}
    except CalamineError as error:
        raise DataError(f"not a readable workbook ({first_line(error)}); save it again") from error
    found = {n: f for n, rows in tables.items() if (f := _find_layout(rows[:_HEAD_ROWS], columns))}
    if not found:
        raise _no_layout([row for rows in tables.values() for row in rows[:_HEAD_ROWS]])
    splits = {name: name if name.strip().lower() in SPLIT_NAMES else "" for name in found}
    if len(found) > 1 and not all(splits.values()):
        raise DataError(
            f"sheets {', '.join(found)} all hold captions; keep one, or name them by split"
        )
    return [e for name in found for e in _entries(tables[name], *found[name], "", splits[name])]


def read_delimited(text: str, columns: Columns) -> list[Entry]:
    head = "".join(islice(io.StringIO(text), _HEAD_ROWS))
    heads = {separator: _rows(head, separator, strict=False) for separator in _SEPARATORS}
    found = {s: f for s, rows in heads.items() if (f := _find_layout(rows, columns))}
    if not found:
        widest = max(list(heads.values())[:3], key=lambda rows: sum(len(row) > 1 for row in rows))
        if any(has_photo_suffix(cell) for row in widest if len(row) > 1 for cell in row):
            raise _no_layout(widest)
        return _read_bare_lines(text, heads["\t"], columns)
    # Prefer a separator that finds photos too, and then one that finds a header.
    separator = max(found, key=lambda s: (found[s][0].image is not None, found[s][1] is not None))
    layout, header = found[separator]
    if layout.image is None and len(heads[separator][header or 0]) == 1:
        return _read_bare_lines(text, [], columns)[1:] if header == 0 else []
    return list(_entries(_rows(text, separator), layout, header, separator))


def _read_bare_lines(text: str, tabbed: list[Row], columns: Columns) -> list[Entry]:
    """One sentence on each line, with no photos."""
    if any(columns) or any(
        sum(map(bool, row)) > 1 or any(map(has_photo_suffix, row)) for row in tabbed
    ):
        raise _no_layout(tabbed)
    return [Entry("", line.strip()) for line in text.split("\n") if line.strip()]


def _rows(text: str, separator: str, strict: bool = True) -> list[Row]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    try:
        return [[_unescape_formula(cell.strip()) for cell in row] for row in reader]
    except csv.Error as error:
        if separator in "\t " or not strict:  # Programs that write these seldom quote.
            return [[cell.strip() for cell in line.split(separator)] for line in text.split("\n")]
        raise DataError(
            f"a quotation mark at or before line {reader.line_num} is not paired"
        ) from error


def _sheet_rows(sheet: Any) -> list[Row]:
    rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # People merge a photo's name down the rows of its captions.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row) and any(row):
                row[column] = rows[top][column]
    return rows


def _cell_text(value: object) -> str:
    is_whole = isinstance(value, float) and value.is_integer()
    # Excel keeps the apostrophe when it saves one of our CSV files as a workbook.
    return _unescape_formula(str(int(value) if is_whole else value).strip())  # type: ignore[call-overload]


def _find_layout(rows: Sequence[Row], columns: Columns) -> tuple[Layout, int | None] | None:
    """The columns, and the header's row number."""
    is_data = [any(map(has_photo_suffix, row)) and sum(map(bool, row)) > 1 for row in rows]
    above = rows[: is_data.index(True)] if any(is_data) else rows
    body = [row for row, data in zip(rows, is_data, strict=True) if data]
    named = [(f, n) for n, row in enumerate(above) if (f := headers.layout_of(row, columns))]
    for layout, number in named:
        if layout.image is not None and (
            not body or any(above[number][i] for i in layout.captions)
        ):
            return layout, number
    if not body:
        if named:
            return named[0]
        # Ids with no extension, such as `123<TAB>一只狗`.
        body = [row for row in rows if any(row)]
        if not body or not all(
            len(row) == 2 and row[0].isascii() and " " not in row[0] for row in body
        ):
            return None
        return (Layout([1], 0), None) if all(HAN.search(row[1]) for row in body if row[1]) else None
    if not (named or columns.caption) and any(headers.find("tags", row) for row in above):
        return None  # Tags are no captions.
    return _guess_layout(body, named, columns)


def _guess_layout(
    body: Sequence[Row], named: list[tuple[Layout, int]], columns: Columns
) -> tuple[Layout, int | None] | None:
    """By content: one column of photo names, and one of Chinese."""
    numbers = [str(n + 1) for n in range(min(map(len, body)))]
    cells = [[row[n] for row in body if row[n]] for n in range(len(numbers))]
    images = [n for n, column in enumerate(cells) if column and all(map(has_photo_suffix, column))]
    images = headers.find("image", numbers, columns.image) if columns.image else images
    if len(images) != 1:
        return None
    if named:
        return named[-1][0]._replace(image=images[0]), named[-1][1]
    others = [
        n for n, column in enumerate(cells) if set(column) - set(SPLIT_NAMES) and n != images[0]
    ]
    captions = [n for n in others if any(map(HAN.search, cells[n]))] or others
    captions = headers.find("caption", numbers, columns.caption) if columns.caption else captions
    split = next(
        (n for n, column in enumerate(cells) if column and set(column) <= set(SPLIT_NAMES)), None
    )
    return (Layout(captions, images[0], split), None) if len(captions) == 1 else None


def _no_layout(rows: Sequence[Row]) -> DataError:
    first = next((row for row in rows if sum(map(bool, row)) > 1), [])
    shown = ", ".join(f"'{cell[:30]}'" for cell in first[:12])
    return DataError(
        f"cannot tell which columns hold the photo and the caption{shown and f' among {shown}'}; "
        "choose them with --image-column and --caption-column, by name or number"
    )


def _entries(
    rows: Sequence[Row], layout: Layout, header: int | None, separator: str, split: str = ""
) -> Iterator[Entry]:
    def cell(row: Row, column: int | None) -> str:
        return row[column] if column is not None and column < len(row) else ""

    if header is None:
        photos = (n for n, row in enumerate(rows) if has_photo_suffix(cell(row, layout.image)))
        first = next(photos, 0)
        width = min(
            (len(row) for row in rows[first:] if len(row) > max(layout.captions)), default=0
        )
    else:
        first, width = header + 1, max(n for n, name in enumerate(rows[header]) if name) + 1
    for number, row in enumerate(rows[first:], first + 1):
        if not any(row) or (header is not None and row == rows[header]):
            continue
        if separator and any(row[width:]):
            if layout.captions != [width - 1]:
                raise DataError(
                    f"row {number} has more cells than the header; put its text in quotes"
                )
            row = [*row[: width - 1], separator.join(row[width - 1 :]).rstrip(separator)]
        texts = [text for column in layout.captions if (text := cell(row, column))] or [""]
        photo, tags = cell(row, layout.image), cell(row, layout.tags)
        if photo or texts[0]:
            yield from (Entry(photo, t, cell(row, layout.split) or split, "", tags) for t in texts)
