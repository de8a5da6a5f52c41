"""Read a text file in whichever encoding it was saved."""

from pathlib import Path

from zhcap.errors import DataError

MAX_BYTES = 2 << 30
# With more candidates, one short GBK sentence is taken for another encoding.
_ENCODINGS = ["utf_8", "gb18030", "utf_16", "utf_32"]


def decode_text(content: bytes) -> str | None:
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
    return None if match is None else str(match)


def read_text(path: Path) -> str:
    if not path.exists() or path.is_dir():
        raise DataError(f"there is no file {path}; check the path")
    if path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path} is over {MAX_BYTES >> 30} GB; split it into smaller files")
    return as_text(path.read_bytes(), str(path))


def as_text(content: bytes, name: str) -> str:
    if (text := decode_text(content)) is None:
        raise DataError(f"{name} is not text in UTF-8, GBK or UTF-16; save it as UTF-8")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
