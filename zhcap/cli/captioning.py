"""`zhcap caption` and `zhcap keywords`."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import zhcap
from zhcap.cli import options as shared
from zhcap.errors import UsageError, ZhcapError

Paths = Annotated[list[str], Argument(help="Photos, and folders of them.")]
Format = Annotated[
    str | None,
    Option(
        "--format",
        help="text, jsonl, csv, coco, aic or sidecar. Default: by -o's extension, or text.",
    ),
]
Top = Annotated[int, Option(help="How many keywords.")]
Shard = Annotated[str | None, Option(metavar="I/N", help="Take part I of N, counting from 0.")]


def caption(
    paths: Paths,
    model: shared.Models = None,
    output_format: Format = None,
    output: shared.Output = None,
    overwrite: shared.Overwrite = False,
    include: Annotated[list[str] | None, Option(help="A word that the caption must have.")] = None,
    exclude: Annotated[list[str] | None, Option(help="A word that it must not have.")] = None,
    vocabulary: shared.Vocabulary = None,
    top: Top = 5,
    n_best: Annotated[int, Option(help="How many captions for each photo.")] = 1,
    beam_size: shared.BeamSize = None,
    length_penalty: shared.LengthPenalty = None,
    ensemble: shared.Ensemble = None,
    sample: Annotated[bool, Option("--sample", help="Draw captions at random.")] = False,
    temperature: Annotated[float | None, Option(help="Sample; lower is safer.")] = None,
    top_k: Annotated[int | None, Option(help="Sample from this many words.")] = None,
    top_p: Annotated[float | None, Option(help="Sample from this much probability.")] = None,
    seed: Annotated[int | None, Option(help="For sampling.")] = None,
    shard: Shard = None,
    device: shared.Device = "auto",
    precision: shared.Precision = None,
) -> None:
    """Caption photos and folders."""
    _run(captions=True, **locals())


def keywords(
    paths: Paths,
    model: shared.Models = None,
    output_format: Format = None,
    output: shared.Output = None,
    overwrite: shared.Overwrite = False,
    vocabulary: shared.Vocabulary = None,
    top: Top = 5,
    shard: Shard = None,
    device: shared.Device = "auto",
    precision: shared.Precision = None,
) -> None:
    """List Chinese keywords, with probabilities."""
    _run(captions=False, **locals())


def _run(
    captions: bool,
    paths: list[str],
    model: list[str] | None,
    output_format: str | None,
    output: Path | None,
    overwrite: bool,
    vocabulary: Path | None,
    shard: str | None,
    device: str,
    precision: Any,
    **decoding: Any,
) -> None:
    from zhcap import writers
    from zhcap.captioning.inputs import gather, take_shard
    from zhcap.captioning.options import CaptionOptions
    from zhcap.config import parse
    from zhcap.files import refuse_overwrite
    from zhcap.progress import log, track
    from zhcap.records import Caption

    output_format = writers.choose_format(output_format, output, "text", "sidecar")
    if output_format == "sidecar" and output:
        raise UsageError("sidecars go beside their photos; drop -o")
    refuse_overwrite(output, overwrite)
    options = parse(
        {key: value for key, value in decoding.items() if value is not None}, CaptionOptions
    )
    photos = gather(paths)
    if not photos:
        raise ZhcapError(f"there are no photos in {', '.join(paths)}; check the path")
    photos = take_shard(photos, shard) if shard else photos
    sidecars = writers.sidecar_paths(p.name for p in photos) if output_format == "sidecar" else {}
    if kept := {name for name, path in sidecars.items() if path.exists() and not overwrite}:
        log.info("Left %d existing sidecars as they are; --overwrite replaces them.", len(kept))
        photos = [photo for photo in photos if photo.name not in kept]
    captioner = zhcap.load(model, device=device, precision=precision, vocabulary=vocabulary)
    failed = []

    def results() -> Iterator[Caption]:
        for result in track(captioner.stream(photos, options, captions), "Describing", len(photos)):
            if result.error:
                failed.append(result.image)
                log.error("%s: %s", result.image, result.error)
            yield result

    if output_format == "sidecar":
        writers.write_sidecars(results(), sidecars)
    else:
        with writers.output_file(output) if output else nullcontext(sys.stdout) as stream:
            writers.WRITERS[output_format](results(), stream)
    raise typer.Exit(1 if failed else 0)
