"""Files from the Hugging Face hub. Only weights and settings are fetched, never code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zhcap.errors import DownloadError, first_line

_HUB = "https://huggingface.co"


@contextmanager
def downloading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub client lets its HTTP library's own errors through.
        raise DownloadError(
            f"could not download {name} ({first_line(error)[:160]}); check the name and the "
            "connection, or set HF_ENDPOINT to a mirror of the hub"
        ) from error


def fetch(name: str, files: list[str], revision: str | None = None) -> Path:
    """The local folder that holds these files (or patterns) of a hub repository."""
    from huggingface_hub import snapshot_download

    with downloading(name):
        return Path(snapshot_download(name, revision=revision, allow_patterns=files))


def fetch_file(name: str, file: str, revision: str) -> Path:
    """One file at a fixed commit, which needs no network once it is cached."""
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's documented layout. Importing the client is a good part of a cold search.
    cached = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots", revision, file)
    if cached.is_file():
        return cached
    from huggingface_hub import hf_hub_download

    with downloading(name):
        return Path(hf_hub_download(name, file, revision=revision))


def through_mirror(url: str) -> str:
    """A link to the hub goes to `HF_ENDPOINT`, as the hub client's own requests do."""
    if url.startswith(f"{_HUB}/") and (mirror := os.environ.get("HF_ENDPOINT")):
        return mirror.rstrip("/") + url.removeprefix(_HUB)
    return url
