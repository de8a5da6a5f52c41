"""Output formats. Each takes results as they come, so a long run streams."""

import csv
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import msgspec

from zhcap.captioning.writers.template import compose
from zhcap.common.files import atomic
from zhcap.data.entries import has_photo_suffix
from zhcap.data.names import coco_number
from zhcap.data.tables import escape_formula
from zhcap.errors import UsageError, ZhcapError
from zhcap.records import Caption

Writer = Callable[[Iterable[Caption], TextIO], None]

_FORMAT_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".json": "coco",
    ".tsv": "text",
}
# Names that promise a format which none of the writers gives.
_FOREIGN_SUFFIXES = (
    ".xlsx .xlsm .xlsb .xls .ods .et .numbers .docx .doc .odt .wps .rtf .pptx .pdf .html .htm "
    ".xml .xmp .tex .md .yaml .yml .toml .parquet .arrow .feather .pkl .npy .npz .h5 .db .sqlite "
    ".zip .gz .bz2 .xz .zst .7z .rar .tar .svg"
).split()
_ENDS_A_CELL_SOMEWHERE = re.compile(r"[\r\t;]")


def to_json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), ensure_ascii=False)


def one_line(text: str) -> str:
    """A name's control characters would otherwise break the line, or drive the terminal."""
    return "".join(c if c.isprintable() or c == "\u3000" else repr(c)[1:-1] for c in text)


def write_text(results: Iterable[Caption], stream: TextIO, template: str | None = None) -> None:
    for result in (result for result in results if not result.error):
        if template:
            lines = [one_line(compose(result, template))]
        elif result.alternatives:
            lines = [f"{each.caption}\t{each.score:.2f}" for each in result.alternatives]
        elif result.caption is None:
            lines = ["  ".join(f"{k.word} {k.probability:.2f}" for k in result.keywords or ())]
        else:
            lines = [result.caption]
        for line in lines:
            print(f"{one_line(result.image)}\t{line}", file=stream, flush=True)


def write_jsonl(results: Iterable[object], stream: TextIO) -> None:
    for result in results:
        print(to_json(result), file=stream, flush=True)


def write_table(rows: Iterable[Mapping[str, Any]], stream: TextIO) -> None:
    """CSV that Chinese Excel opens: it needs the byte order mark, and would run a cell with =."""
    if stream.encoding.lower().replace("-", "") == "utf8":
        stream.write("\ufeff")
    plain = csv.writer(stream, lineterminator="\n")
    quoted = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for number, row in enumerate(rows):
        plain.writerows([] if number else [list(row)])
        cells = [escape_formula(c) if isinstance(c, str) else c for c in row.values()]
        splits = any(isinstance(c, str) and _ENDS_A_CELL_SOMEWHERE.search(c) for c in cells)
        (quoted if splits else plain).writerow(cells)
        stream.flush()


def write_csv(results: Iterable[Caption], stream: TextIO) -> None:
    rows = (
        {name: getattr(result, name) for name in ("image", "caption", "score", "confidence")}
        | {"keywords": " ".join(k.word for k in result.keywords or ()), "error": result.error}
        for result in results
    )
    write_table(rows, stream)


def coco_id(name: str) -> int | str:
    number = coco_number(name)
    return Path(name).name if number is None else number


def aic_id(name: str) -> str:
    """AI Challenger's scorer hashes the name without its extension."""
    return Path(name).stem if has_photo_suffix(name) else Path(name).name


def write_coco(
    results: Iterable[Caption], stream: TextIO, ids: Mapping[str, str] | None = None
) -> None:
    def image_id(name: str) -> int | str:
        given = (ids or {}).get(name)
        return (int(given) if given.isdecimal() else given) if given else coco_id(name)

    _write_submission((result for result in results if not result.error), stream, image_id)


def write_aic(results: Iterable[Caption], stream: TextIO) -> None:
    """A failed photo gets an empty caption, since that scorer rejects a file that lacks one."""
    _write_submission(results, stream, aic_id)


def _write_submission(
    results: Iterable[Caption], stream: TextIO, image_id: Callable[[str], object]
) -> None:
    records = []
    owners: dict[object, str] = {}
    for result in results:
        if (
            other := owners.setdefault(key := image_id(result.image), result.image)
        ) != result.image:
            raise ZhcapError(
                f"{other} and {result.image} would share the id {key}; rename one, or use jsonl"
            )
        records.append({"image_id": key, "caption": compose(result)})
    # Escaped to ASCII, because those scorers open the file in the system's encoding.
    print(json.dumps(records), file=stream)


# Each is one JSON value, which is of no use until it is whole, with an id for each photo.
SUBMISSIONS: dict[str, Callable[[str], object]] = {"coco": coco_id, "aic": aic_id}
WRITERS: dict[str, Writer] = {
    "text": write_text,
    "jsonl": write_jsonl,
    "csv": write_csv,
    "coco": write_coco,
    "aic": write_aic,
}


@contextmanager
def output_file(path: Path) -> Iterator[TextIO]:
    """The file appears only when it is whole."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


def choose_format(asked: str | None, output: Path | None, default: str, *others: str) -> str:
    advice = "end the name in .csv (which Excel opens), .jsonl, .json or .txt"
    if output and has_photo_suffix(output.name):
        raise UsageError(f"{output} is a photo's name; {advice}")
    if output and output.suffix.lower() in _FOREIGN_SUFFIXES:
        raise UsageError(f"zhcap cannot write {output.suffix} files; {advice}")
    chosen = asked or _FORMAT_BY_SUFFIX.get(output.suffix.lower() if output else "", default)
    if chosen not in (*WRITERS, *others):
        raise UsageError(f"unknown format '{chosen}'; use one of {', '.join([*WRITERS, *others])}")
    return chosen
