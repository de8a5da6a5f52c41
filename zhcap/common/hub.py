"""Files from the Hugging Face hub. Only weights and settings are fetched, never code."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from zhcap.common.ranges import ByteRange, download_ranges
from zhcap.errors import DownloadError, first_line

_HUB = "https://huggingface.co"


def fetch(name: str, files: list[str], revision: str | None = None) -> Path:
    """The folder in the hub's cache that holds these files (or patterns) of a repository."""
    from huggingface_hub import HfApi
    from tqdm import tqdm

    class NoBar(tqdm):  # type: ignore[misc, type-arg]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})

    snapshot: Any = partial(
        HfApi(_endpoint()).snapshot_download,
        name,
        revision=revision,
        allow_patterns=files,
        tqdm_class=NoBar,
    )
    try:
        listed = snapshot(dry_run=True)
    except Exception as error:  # The hub client lets its HTTP library's own errors through.
        try:
            return Path(snapshot(local_files_only=True))
        except (OSError, ValueError):
            raise _failure(name, error.__cause__ or error) from error
    for file in listed:
        if not Path(file.local_path).exists():
            _fetch_whole(name, file.filename, file.commit_hash)
    try:  # With nothing left to download, this notes which commit the branch is at.
        return Path(snapshot())
    except Exception as error:
        raise _failure(name, error) from error


def fetch_ranges(
    name: str, file: str, revision: str, size: int, ranges: Sequence[ByteRange]
) -> None:
    try:
        download_ranges(_url(name, file, revision), size, ranges, name)
    except Exception as error:
        raise _failure(name, error, ranges) from error


def cached_path(name: str, file: str, revision: str) -> Path:
    """By the cache's documented layout. Importing the client is a good part of a cold search."""
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots", revision, file)


def through_mirror(url: str) -> str:
    """A link to the hub goes to `HF_ENDPOINT`, as the hub client's own requests do."""
    return _endpoint() + url.removeprefix(_HUB) if url.startswith(f"{_HUB}/") else url


def _endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/")


def _url(name: str, file: str, revision: str) -> str:
    from huggingface_hub import hf_hub_url

    return hf_hub_url(name, file, revision=revision, endpoint=_endpoint())


def _fetch_whole(name: str, file: str, commit: str) -> None:
    """Into the hub's cache as a plain file, as its client does where there are no links."""
    from filelock import FileLock
    from huggingface_hub import get_hf_file_metadata

    try:
        remote = get_hf_file_metadata(_url(name, file, commit))
    except Exception as error:
        raise _failure(name, error) from error
    etag, size = remote.etag or "", remote.size or 0
    sha256 = etag if re.fullmatch("[0-9a-f]{64}", etag) else None  # Small files have git's hash.
    target = cached_path(name, file, commit)
    cache = cached_path(name, "", commit).parents[1]
    begun = cache / "blobs" / f"{commit}.{file.replace('/', '--')}.incomplete"
    with FileLock(cache.parent / ".locks" / cache.name / f"{begun.stem}.lock"):
        if not target.exists():
            fetch_ranges(name, file, commit, size, [ByteRange(0, size, sha256, begun)])
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.replace(target)


def _failure(name: str, error: BaseException, ranges: Sequence[ByteRange] = ()) -> DownloadError:
    from huggingface_hub import is_offline_mode

    reason = first_line(error)[:160]
    if is_offline_mode():
        reason = "HF_HUB_OFFLINE is set"
        remedy = "unset it (HF_ENDPOINT names a mirror), or bring what 'zhcap prepare' downloads"
    elif isinstance(error, OSError) and error.errno and ranges:
        remedy = f"check that {ranges[0].target.parent} can be written, and has room"
    elif mirror := os.environ.get("HF_ENDPOINT"):
        host = urlsplit(mirror).netloc.rpartition("@")[2] or mirror  # Without a password.
        remedy = f"check the name, and the mirror in HF_ENDPOINT ({host}), or choose another"
    else:
        remedy = "check the name and the connection, or set HF_ENDPOINT to a mirror of the hub"
    if any(each.start < each.position < each.end for each in ranges):
        remedy += ". The next run goes on from there"
    return DownloadError(f"could not download {name} ({reason}); {remedy}")
