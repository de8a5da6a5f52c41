"""`zhcap caption` and `zhcap keywords`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import zhcap
from zhcap.cli import options as shared

Paths = Annotated[list[str], Argument(help="Photos, and folders of them.")]
Format = Annotated[
    str | None,
    Option(
        "--format",
        help="text, jsonl, csv, coco, aic, sidecar or xmp. Default: by -o's extension, or text.",
        autocompletion=shared.choices("text jsonl csv coco aic sidecar xmp"),
    ),
]
Output = Annotated[
    Path | None,
    Option("-o", "--output", help="Write to this file. The same command continues a stopped run."),
]
Template = Annotated[
    str | None, Option(help="A sidecar's text, such as 'my style, {caption} {keywords}'.")
]
Traditional = Annotated[bool, Option("--traditional", help="Write Traditional characters.")]
Top = Annotated[int, Option(help="How many keywords.")]
MinProbability = Annotated[
    float | None, Option(help="Leave out less probable keywords. Default: 0.5 in sidecars, else 0.")
]
Shard = Annotated[str | None, Option(metavar="I/N", help="Take part I of N, counting from 0.")]


def caption(
    paths: Paths,
    model: shared.Models = None,
    output_format: Format = None,
    output: Output = None,
    overwrite: shared.Overwrite = False,
    template: Template = None,
    traditional: Traditional = False,
    ocr: shared.Ocr = None,
    detailed: shared.Detailed = False,
    include: shared.Include = None,
    exclude: shared.Exclude = None,
    name: shared.Name = None,
    vocabulary: shared.Vocabulary = None,
    top: Top = 5,
    min_probability: MinProbability = None,
    n_best: Annotated[int, Option(help="How many captions for each photo.")] = 1,
    beam_size: shared.BeamSize = None,
    length_penalty: shared.LengthPenalty = None,
    consensus: shared.Consensus = None,
    ensemble: shared.Ensemble = None,
    rerank: shared.Rerank = False,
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
    _run(**locals())


def keywords(
    paths: Paths,
    model: shared.Models = None,
    output_format: Format = None,
    output: Output = None,
    overwrite: shared.Overwrite = False,
    template: Template = None,
    traditional: Traditional = False,
    ocr: shared.Ocr = None,
    vocabulary: shared.Vocabulary = None,
    top: Top = 5,
    min_probability: MinProbability = None,
    shard: Shard = None,
    device: shared.Device = "auto",
    precision: shared.Precision = None,
) -> None:
    """List Chinese keywords, with probabilities."""
    _run(keywords_only=True, **locals())


def _run(output_format: str | None, **arguments: Any) -> None:
    given = {key: value for key, value in arguments.items() if value is not None}
    result = zhcap.caption_files(format=output_format, **given)
    raise typer.Exit(1 if result.failed else 0)
