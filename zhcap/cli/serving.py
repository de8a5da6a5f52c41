"""`zhcap serve`."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import zhcap
from zhcap.cli import options as shared
from zhcap.errors import UsageError


def serve(
    folder: Annotated[
        Path | None, Option(help="Review this folder's captions; edits go to its sidecars.")
    ] = None,
    detailed: shared.Detailed = False,
    model: shared.Models = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(envvar="ZHCAP_TOKEN", help="Default: none on loopback, a random one elsewhere."),
    ] = None,
    index_dir: Annotated[
        Path | None,
        Option("--index", help="An index to search. Default, on loopback: that of 'zhcap index'."),
    ] = None,
    vocabulary: shared.Vocabulary = None,
    device: shared.Device = "auto",
    precision: shared.Precision = None,
) -> None:
    """Run a local web page and HTTP API."""
    from zhcap.common.progress import log
    from zhcap.retrieval.store import Store, index_folder
    from zhcap.server.listening import Listener
    from zhcap.server.review.folder import checked_root
    from zhcap.server.served import Served

    if detailed and not folder:
        raise UsageError("--detailed is for --folder; for other photos the page has a switch")
    if folder:
        checked_root(folder)
    if index_dir:
        Store(index_dir).close()  # A mistyped name is reported now.
    listener = Listener(host, port, token)
    # Someone's own photos go out to other machines only when their index is named.
    index = index_folder(index_dir) if index_dir or listener.loopback else None
    how: dict[str, Any] = {"device": device, "precision": precision, "vocabulary": vocabulary}
    with closing(Served(zhcap.load(model, **how), index, folder, detailed)) as served:
        server = listener.server(served)
        made_up = f"#token={listener.token}" if listener.token != token else ""
        log.info("Serving at %s%s  (Ctrl+C stops it)", listener.url, made_up)
        with suppress(KeyboardInterrupt):
            server.run([listener.socket])


COMMANDS = (serve,)
