"""`zhcap train`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

import zhcap
from zhcap.cli import options as shared


def train(
    data: shared.Data = None,
    images: shared.Images = None,
    sentences: Annotated[
        list[Path] | None, Option(help="A file of sentences with no photos.")
    ] = None,
    arch: Annotated[
        str | None,
        Option(
            help="cnic (default), updown, image-transformer, sparse-geometry, "
            "spatial-correlation, mled, copying or matcher; or your own, as FILE.py:CLASS "
            "or package.module:CLASS."
        ),
    ] = None,
    fusion: Annotated[
        str | None, Option(help="visual, keywords, x, h, c or hc (CNIC's default).")
    ] = None,
    encoder: Annotated[
        str | None, Option(help="inception (default), siglip2, a hub name or a folder.")
    ] = None,
    tokenizer: Annotated[str | None, Option(help=shared.TOKENIZER_HELP)] = None,
    config: Annotated[str | None, Option(help="A recipe, by path or by name.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")
    ] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    init: Annotated[str | None, Option(help="Fine-tune this model.")] = None,
    scst: Annotated[bool, Option("--scst", help="Train the --init model on CIDEr itself.")] = False,
    out: Annotated[Path | None, Option(help="The run folder. Default: a new one in runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue a run that was stopped.")] = False,
    image_column: shared.ImageColumn = None,
    caption_column: shared.CaptionColumn = None,
    device: shared.Device = "auto",
) -> None:
    """Train a captioner or a matcher from photos and captions."""
    arguments = dict(locals())
    from zhcap.config import parse_assignments

    settings = parse_assignments(arguments.pop("assignments") or [])
    result = zhcap.train(**arguments, settings=settings)
    if os.environ.get("RANK", "0") != "0":
        return
    print(f"model: {result.model}")
    if result.recalls:
        print(f"validation R@1, sentence to photo: {result.recalls.sentence_to_photo['r1']:.1f}")
    else:
        print(f"validation perplexity: {result.perplexity:.2f}")
    if result.keyword_map is not None:
        print(f"keyword mean average precision: {result.keyword_map:.1f}")
        print(f"keyword precision at 5: {result.keyword_precision_at_5:.1f}")
    if result.toy:
        print(f"A toy model is never the default; use it with: --model {result.model}")
