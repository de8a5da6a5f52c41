"""Download a data set's files: resumably, checked, and unpacked only inside its folder."""

import http.client
import lzma
import shutil
import tarfile
import urllib.error
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from zhcap.common import hub, progress
from zhcap.common.files import atomic, file_digest
from zhcap.data.recipes import DataRecipe, Download
from zhcap.errors import DownloadError, first_line

MAX_EXPANSION = 200  # Photos and text never shrink this much in an archive.
_TIMEOUT_SECONDS = 60


def fetch_dataset(recipe: DataRecipe, folder: Path) -> list[Download]:
    """Returns the sources that the user has yet to get by hand."""
    folder.mkdir(parents=True, exist_ok=True)
    by_hand = []
    for source in recipe.sources:
        target = _inside(folder, source.file)
        unpacked = target.with_name(f".{target.name}.unpacked")
        if unpacked.exists():
            continue
        if target.exists():
            if not _is_whole(target, source):
                raise DownloadError(
                    f"{target} is not the published file; move it away, and fetch again"
                )
        elif source.url:
            _download(source, hub.through_mirror(source.url), target)
        else:
            by_hand.append(source)
            continue
        if source.unpack:
            _unpack(target, folder)
            unpacked.touch()
    return by_hand


def _is_whole(file: Path, source: Download) -> bool:
    algorithm, _, digest = (source.checksum or "").partition(":")
    right_size = source.size in (None, file.stat().st_size)
    return right_size and (not digest or file_digest(file, algorithm) == digest.lower())


def _download(source: Download, url: str, target: Path) -> None:
    partial = target.with_name(f".{target.name}.download")
    partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        _continue_download(url, partial, source.file)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DownloadError(
            f"could not download {url} ({first_line(error)}); "
            f"run the command again to go on from there, or save the file as {target}"
        ) from error
    if not _is_whole(partial, source):
        partial.unlink()
        raise DownloadError(
            f"{url} does not match its checksum; run the command again to start afresh"
        )
    partial.replace(target)


def _continue_download(url: str, partial: Path, label: str) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        if have and error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        raise
    have = have if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0
    length = response.headers.get("Content-Length")
    total = have + int(length) if length else None
    with (
        response,
        partial.open("ab" if have else "wb") as stream,
        progress.bar(label, total) as advance,
    ):
        advance(have)
        while block := response.read1(1 << 20):
            advance(stream.write(block))
        if total is not None and stream.tell() < total:
            raise OSError("the connection closed early")


def _unpack(archive: Path, folder: Path) -> None:
    allowance = MAX_EXPANSION * archive.stat().st_size + (1 << 20)
    try:
        for name, size, content in progress.track(
            _members(archive), f"Unpacking {archive.name}", None
        ):
            target = _inside(folder, name)
            if (allowance := allowance - size) < 0:
                raise DownloadError(
                    f"{archive} expands over {MAX_EXPANSION}-fold; it is no data set"
                )
            if not target.exists():  # From an earlier try, or the user's own.
                with atomic(target) as scratch, scratch.open("wb") as stream:
                    shutil.copyfileobj(content, stream)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError) as error:
        raise DownloadError(
            f"{archive} is a damaged archive; delete it, and fetch again"
        ) from error


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Plain files only: a link could lead out of the folder."""
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, member.size, content
    else:
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.is_dir():
                    yield info.filename, info.file_size, zipped.open(info)


def _inside(folder: Path, name: str) -> Path:
    if folder.resolve() not in (folder / name).resolve().parents:
        raise DownloadError(
            f"'{name}' would land outside {folder}; get the data from another source"
        )
    return folder / name
