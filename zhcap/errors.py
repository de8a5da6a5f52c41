"""Failures that a user can put right. Each message names the cause and the remedy."""

from importlib.util import find_spec


class ZhcapError(Exception):
    """The base of every expected failure."""


class UsageError(ZhcapError):
    """An option or setting is wrong."""


class DataError(ZhcapError):
    """A caption file or data set cannot be used."""


class PhotoError(ZhcapError):
    """One photo cannot be read."""


class ModelError(ZhcapError):
    """A model is missing, damaged or unfit for the job."""


class DownloadError(ZhcapError):
    """A file could not be fetched."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if any(find_spec(module) is None for module in modules):
        raise ZhcapError(
            f"{purpose} needs the '{extra}' extra; "
            f'in the zhcap source folder, run: pip install ".[{extra}]"'
        )


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
