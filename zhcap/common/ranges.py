"""Download runs of bytes from one of the hub's files: resumably, checked, and through a mirror.

The hub's own client fetches only whole files, starts again after an interruption, and sends
large files to a storage host that `HF_ENDPOINT` does not replace.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from zhcap.common import progress
from zhcap.common.files import file_digest
from zhcap.errors import DownloadError

MEGABYTE = 10**6
_WHOLE, _PARTIAL = 200, 206
_Block = tuple[int, bytes]


class ByteRange(NamedTuple):
    start: int
    end: int
    sha256: str | None
    target: Path  # What it already holds is taken for the start of the range.

    @property
    def position(self) -> int:
        """Where in the remote file the download goes on."""
        return self.start + (self.target.stat().st_size if self.target.exists() else 0)

    def is_intact(self) -> bool:
        return self.position == self.end and (
            self.sha256 is None or self.sha256 == file_digest(self.target)
        )


def download_ranges(url: str, size: int, ranges: Sequence[ByteRange], label: str) -> None:
    """Fill each range's target from a remote file of `size` bytes. The ranges are in order."""
    resumed = {each for each in ranges if each.position > each.start}
    for each in ranges:
        each.target.parent.mkdir(parents=True, exist_ok=True)
        each.target.touch()
    while wanted := [each for each in ranges if each.position < each.end]:
        before = _missing(ranges)
        try:
            _request(url, size, wanted, label)
        except Exception:  # A broken connection is tried again for as long as each try gains.
            if _missing(ranges) == before:
                raise
    damaged = [each for each in ranges if not each.is_intact()]
    for each in damaged:
        each.target.unlink()
    if not resumed.issuperset(damaged):
        raise DownloadError("what arrived does not match its checksum")
    if damaged:  # Perhaps by what an earlier run left, so these get one fresh start.
        download_ranges(url, size, damaged, label)


def _missing(ranges: Sequence[ByteRange]) -> int:
    return sum(each.end - each.position for each in ranges)


def _request(url: str, size: int, wanted: Sequence[ByteRange], label: str) -> None:
    """One request, for the first range and those that adjoin it."""
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    start = end = wanted[0].position
    for each in wanted:
        end = each.end if each.position == end else end
    headers = build_hf_headers() | {
        "Range": f"bytes={start}-{end - 1}",
        "Accept-Encoding": "identity",
    }
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    with get_session().stream("GET", url, headers=headers, timeout=timeout) as response:
        _check_answer(response, start, size)
        if response.status_code == _WHOLE:  # It has ignored the range, so one pass serves all.
            start, end = 0, wanted[-1].end
            if (unwanted := end - _missing(wanted)) > MEGABYTE:
                progress.log.info(
                    "This server sends only whole files, which adds %d MB.", unwanted / MEGABYTE
                )
        with closing(_blocks(response, start, end, label)) as blocks:
            _distribute(blocks, [each for each in wanted if each.end <= end])


def _check_answer(response: Any, start: int, size: int) -> None:
    headers = response.headers
    if response.status_code == _PARTIAL:
        span = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers.get("Content-Range", ""))
        if not span or int(span[1]) != start:
            raise DownloadError("the server sent another part of the file than was asked for")
        stated = span[2]
    elif response.status_code == _WHOLE:
        stated = "*" if "Content-Encoding" in headers else headers.get("Content-Length", "*")
    else:
        raise DownloadError(f"the server answered {response.status_code} {response.reason_phrase}")
    if stated not in ("*", str(size)):
        raise DownloadError(f"the server's file has {stated} bytes, and the published one {size}")


def _blocks(response: Any, start: int, end: int, label: str) -> Generator[_Block, None, None]:
    """Each block that arrives, with its place in the remote file, until `end`."""
    position = start
    with progress.bar(f"Downloading {label}, MB", (end - start) // MEGABYTE + 1) as advance:
        for block in response.iter_bytes():
            yield position, block
            advance((position + len(block)) // MEGABYTE - position // MEGABYTE)
            if (position := position + len(block)) >= end:
                return


def _distribute(blocks: Iterator[_Block], ranges: Sequence[ByteRange]) -> None:
    offset, block = 0, b""
    for each in ranges:
        position = each.position
        with each.target.open("ab") as stream:
            while position < each.end:
                if position >= offset + len(block):
                    offset, block = next(blocks, (0, b""))
                    if not block:
                        raise DownloadError("the connection closed early")
                position += stream.write(block[position - offset : each.end - offset])
