"""`zhcap prepare`."""

from typing import Annotated, Any

from typer import Option

import zhcap
from zhcap.cli import options as shared


def prepare(
    model: Annotated[
        list[str] | None,
        Option("--model", help="A captioner or matcher to prepare. Repeat it for more."),
    ] = None,
    encoder: Annotated[
        list[str] | None,
        Option("--encoder", help="An encoder that you will train on. Default: inception."),
    ] = None,
    search: Annotated[
        bool, Option(help="Get the text tower too, for search, new words and CLIP scores.")
    ] = True,
    device: shared.Device = "auto",
    precision: shared.Precision = None,
) -> None:
    """Download and check everything that zhcap needs, so that it then works offline."""
    how: dict[str, Any] = {"device": device, "precision": precision}
    cache = zhcap.prepare(model, encoders=encoder, search=search, **how)
    print(f"Ready to work offline. The encoders are in {cache}")
