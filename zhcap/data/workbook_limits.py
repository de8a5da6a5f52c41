"""Refuse a workbook that would not fit in memory, before its reader finds that out."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

from zhcap.errors import DataError

MAX_CELLS = 10_000_000
MAX_UNPACKED_BYTES = 1 << 30
# The column and row of a cell that has content, and not merely a style.
_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>]*(?<!/)>(?!</)"""
)
_OVERLAP = 1000  # Bytes; a tag may lie across two blocks.


def check_workbook_size(path: Path) -> None:
    """calamine lays out a sheet's whole rectangle, so one stray cell can cost gigabytes."""
    if not zipfile.is_zipfile(path):  # An .xls sheet has at most 65,536 × 256 cells.
        return
    try:
        with zipfile.ZipFile(path) as book:
            parts = [part for part in book.infolist() if part.filename.endswith(".xml")]
            if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
                raise DataError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GB; save it as CSV")
            for part in parts:
                with book.open(part) as stream:
                    _check_sheet(stream)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(f"not a readable workbook ({error}); save it again") from error


def _check_sheet(stream: IO[bytes]) -> None:
    last_row, last_column, text = 0, b"", b""
    while block := stream.read(1 << 22):
        text = text[-_OVERLAP:] + block
        for column, row in _FILLED_CELL.findall(text):
            last_row = max(last_row, int(row))
            if (len(column), column) > (len(last_column), last_column):
                last_column = column
        width = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(last_column)))
        if last_row * width > MAX_CELLS:
            raise DataError(
                f"a sheet reaches row {last_row:,} and column {last_column.decode()}, which is "
                f"over {MAX_CELLS:,} cells; delete any stray cells there, or save it as CSV"
            )
