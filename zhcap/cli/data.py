"""`zhcap data`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from zhcap.cli import options as shared

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Get, check or generate a data set."
)


@app.command()
def fetch(
    name: Annotated[
        str, Argument(help="flickr8k-cn, flickr30k-cn, coco-cn, ai-challenger, or a recipe file.")
    ],
    out: Annotated[Path | None, Option(help="Default: data/NAME.")] = None,
) -> None:
    """Download a public data set."""
    from zhcap.common.progress import log
    from zhcap.data.fetch import fetch_dataset
    from zhcap.data.recipes import load_recipe

    recipe, folder = load_recipe(name), out or Path("data", Path(name).stem.lower())
    log.info("%s. %s\nTerms: %s", recipe.name, recipe.credit, recipe.terms)
    if by_hand := fetch_dataset(recipe, folder):
        log.warning("Get these by hand, and run this command again:")
        for source in by_hand:
            log.warning("- %s: %s", folder / source.file, source.by_hand)
        raise typer.Exit(1)
    print(folder)


@app.command()
def check(
    path: Annotated[Path, Argument(help="A data set's folder or caption file.")],
    images: shared.Images = None,
    tokenizer: shared.Tokenizer = "jieba",
    image_column: shared.ImageColumn = None,
    caption_column: shared.CaptionColumn = None,
    as_json: shared.Json = False,
) -> None:
    """Report on a data set, and on what is wrong with it."""
    from zhcap.captioning.writers import to_json
    from zhcap.data.check import inspect_dataset
    from zhcap.data.dataset import load_dataset
    from zhcap.data.entries import Columns

    report = inspect_dataset(
        load_dataset(path, images, Columns(image_column, caption_column)), tokenizer
    )
    print(to_json(report) if as_json else "\n".join(report.lines()))
    raise typer.Exit(report.has_faults)


@app.command()
def toy(
    folder: Annotated[Path, Argument(help="A new folder.")],
    seed: Annotated[int, Option(help="For the shapes' sizes and places.")] = 0,
) -> None:
    """Draw a small data set of coloured shapes."""
    from zhcap.data.toy import make_toy

    print(f"Drew {make_toy(folder, seed)} photos. Train on them with: zhcap train --data {folder}")
