"""Where zhcap keeps things, and how it writes them without leaving half a file."""

import hashlib
import os
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from zhcap.errors import ZhcapError

PACKAGE = Path(__file__).parent.parent
ASSETS = PACKAGE / "assets"

StrPath = str | os.PathLike[str]
_SYSTEM_NAMES = {
    *"__macosx @eadir @recycle #recycle #snapshot $recycle.bin lost+found".split(),
    *("system volume information", "thumbs.db", "ehthumbs.db", "desktop.ini"),
}
_SCRATCH_ENDING = re.compile(r"[0-9a-f]{8}\.partial$")
_VIDEO = ".3gp .avi .flv .lrv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .webm .wmv".split()
_RAW = (
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .gpr .iiq .kdc .mef .mos .mrw .nef .nrw .orf "
    ".pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f"
).split()
_VIDEO_OR_RAW = (*_VIDEO, *_RAW)


def cache_dir(kind: str) -> Path:
    from platformdirs import user_cache_dir

    folder = Path(os.environ.get("ZHCAP_CACHE") or user_cache_dir("zhcap")) / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def recipe_dir(kind: str) -> Path:
    """`configs` and `data_recipes` lie inside an installed package, and beside a checkout's."""
    return PACKAGE / kind if (PACKAGE / kind).is_dir() else PACKAGE.parent / kind


@contextmanager
def atomic(target: Path, like: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path, file or folder, that becomes `target` if the block succeeds.

    A file keeps its owner and permissions, and a link keeps leading to it. A new file takes
    those of `like`.
    """
    target = Path(os.path.realpath(target))
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f"{_scratch_prefix(target)}{os.urandom(4).hex()}.partial")
    pattern = next((file for file in (target, like) if file and file.is_file()), None)
    try:
        if pattern:
            scratch.touch(0o600)
        yield scratch
        if pattern:
            _copy_access(pattern, scratch)
        os.replace(scratch, target)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def remove_scratch_files(targets: Iterable[Path]) -> None:
    """Those that a killed run left for these targets. Other runs may be writing other targets."""
    prefixes: dict[Path, set[str]] = defaultdict(set)
    for target in (Path(os.path.realpath(target)) for target in targets):
        # The second form is that of 0.2.0.
        prefixes[target.parent] |= {_scratch_prefix(target), f".{target.name[:40]}."}
    for folder, own in prefixes.items():
        with suppress(OSError):
            for name in os.listdir(folder):
                if (ending := _SCRATCH_ENDING.search(name)) and name[: ending.start()] in own:
                    os.unlink(folder / name)


def _scratch_prefix(target: Path) -> str:
    """Cut short, because the target's own name may be as long as the system allows."""
    return f".{target.name[:40]}.{zlib.crc32(os.fsencode(target.name)):08x}."


def _copy_access(source: Path, copy: Path) -> None:
    status = source.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):  # Only root may give a file away, but a member keeps its group.
            os.chown(copy, -1, status.st_gid)
            os.chown(copy, status.st_uid, -1)
    with suppress(OSError):  # FAT and some network shares have no permissions.
        shutil.copystat(source, copy)  # With access control lists.
    with suppress(OSError):
        os.utime(copy)


def write_bytes(target: Path, content: bytes) -> None:
    with atomic(target) as scratch:
        write_synced(scratch, content)


def write_synced(path: Path, content: bytes) -> None:
    with path.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def refuse_overwrite(target: Path | None, overwrite: bool) -> None:
    if target and target.exists() and not target.is_file():
        raise ZhcapError(f"{target} is not a plain file; name one, or leave the option out")
    if target and target.exists() and not overwrite:
        raise ZhcapError(f"{target} already exists; choose another name, or pass --overwrite")


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm)
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def is_video_or_raw(name: str) -> bool:
    return name.lower().endswith(_VIDEO_OR_RAW)


def visible_files(folder: Path, on_error: Callable[[OSError], object] | None = None) -> list[Path]:
    """Every file below a folder, in a stable order, but for hidden and system ones.

    `on_error` hears of each folder that cannot be listed.
    """
    files: list[Path] = []
    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # A link led back here.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_visible, folders))
        files += (Path(parent, name) for name in sorted(filter(_is_visible, names)))
    return files


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in _SYSTEM_NAMES
