"""`zhcap index` and `zhcap search`."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import zhcap
from zhcap.cli import options as shared

Index = Annotated[
    Path | None,
    Option("--index", help="The index's folder. Default: $ZHCAP_INDEX, or your application data."),
]


def index(
    folder: Annotated[Path, Argument(help="A folder of photos. Nothing is written to it.")],
    index_dir: Index = None,
    model: shared.Models = None,
    detailed: shared.Detailed = False,
    ocr: shared.Ocr = None,
    forget: Annotated[bool, Option("--forget", help="Drop this folder from the index.")] = False,
    device: shared.Device = "auto",
) -> None:
    """Make a folder's photos searchable. Run it again after they change."""
    from zhcap.retrieval import building

    if forget:
        update = building.forget(folder, index_dir)
    else:
        update = zhcap.index_photos(
            folder, index_dir, model=model, device=device, detailed=detailed, ocr=ocr
        )
    kinds = "added", "changed", "moved", "removed", "unchanged", "unreachable", "read"
    counts = {kind: getattr(update, kind) for kind in kinds} | {"failed": len(update.failed)}
    done = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    print(f"Photos in {update.index}: {update.photos:,} ({done or 'no change'})")
    raise typer.Exit(1 if update.failed else 0)


def search(
    query: Annotated[
        list[str] | None,
        Argument(metavar="TEXT", help="A description or your own words, or a photo."),
    ] = None,
    index_dir: Index = None,
    top: Annotated[int, Option(help="How many photos.")] = 10,
    taken: Annotated[
        str | None, Option(metavar="DATE", help="Such as 2021, 2021-10-03 or 2020..2021-06.")
    ] = None,
    folder: Annotated[str | None, Option(help="Only below this folder, by path or name.")] = None,
    without: Annotated[list[str] | None, Option(help="A thing that must be absent.")] = None,
    matcher: Annotated[str | None, Option(help="A trained matcher, to rerank the best.")] = None,
    as_json: shared.Json = False,
) -> None:
    """Find indexed photos by their looks, names, notes and writing, or by another photo."""
    import msgspec

    from zhcap.captioning.writers.formats import one_line
    from zhcap.common.progress import log
    from zhcap.data.entries import has_photo_suffix
    from zhcap.data.photos import looks_like_photo

    text = " ".join(query or ())
    photos = zhcap.open_index(index_dir, matcher=matcher)
    is_photo = has_photo_suffix(text) or (os.path.isfile(text) and looks_like_photo(Path(text)))
    hits = photos.search(
        Path(text) if is_photo else text, top, taken=taken, folder=folder, without=without or ()
    )
    if as_json:
        print(json.dumps(msgspec.to_builtins(hits), ensure_ascii=False))
    else:
        for hit in hits:
            why = "".join(f" [{match.source}: {match.text}]" for match in hit.matches)
            print(f"{hit.score:.3f}\t{one_line(hit.image)}\t{hit.caption}{one_line(why)}")
    if not photos.matches_well(hits):
        log.info(
            "Nothing matches well; these are the nearest." if hits else "No indexed photo fits."
        )
    if absent := sum(not os.path.exists(hit.image) for hit in hits):
        log.info("%d of these are not there now; plug in their drive, or index again.", absent)


COMMANDS = index, search
