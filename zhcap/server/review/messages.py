"""What the requests and answers about the folder hold."""

import re
from typing import Annotated, Literal

from msgspec import Struct
from pydantic import AfterValidator, BaseModel, Field

from zhcap.data.reader import MAX_CAPTION_LENGTH
from zhcap.errors import UsageError
from zhcap.records import Caption
from zhcap.server import limits
from zhcap.server.review.sidecar_pair import as_lines

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f\ufffe\uffff\ufeff]")


def clean_caption(text: str) -> str:
    """As it is stored; never cut."""
    if not (caption := as_lines(_CONTROLS.sub("", text))):
        raise UsageError("the caption is empty; write one")
    if max(map(len, caption.split("\n"))) > MAX_CAPTION_LENGTH:
        raise UsageError(f"a caption has at most {MAX_CAPTION_LENGTH} characters; shorten it")
    if len(caption.encode()) >= limits.MAX_SIDECAR:
        raise UsageError(f"a photo's captions take at most {limits.MAX_SIDECAR >> 10} KB")
    return caption


def clean_keyword(text: str) -> str:
    if not 0 < len(word := " ".join(_CONTROLS.sub("", text).split())) <= limits.MAX_KEYWORD:
        raise UsageError(f"a keyword must have 1 to {limits.MAX_KEYWORD} characters")
    return word


Text = Annotated[str, Field(max_length=limits.MAX_SIDECAR)]


class View(BaseModel, extra="forbid"):
    """Which photos, in which order. Either script matches both."""

    word: Text = Field("", description="Each of its words is in the caption or the file's name.")
    keyword: Text = ""
    state: Literal["all", "unchecked", "checked", "failed"] = "all"
    order: Literal["name", "least_confident", "most_confident"] = "name"


class Edit(BaseModel, extra="forbid"):
    version: Text = Field(description="Of the entry that was edited.")
    caption: Annotated[Text, AfterValidator(clean_caption)]
    keywords: list[Annotated[Text, AfterValidator(clean_keyword)]] = Field(
        max_length=limits.MAX_PHOTO_KEYWORDS
    )
    checked: bool = True


class Change(BaseModel, extra="forbid"):
    """One edit to many photos."""

    ids: list[str] = Field(max_length=limits.MAX_CHANGED)
    action: Literal["replace", "add_keyword", "remove_keyword"]
    text: Text = Field(min_length=1, description="The text to find, or the keyword.")
    replacement: Text = ""
    traditional: bool = Field(False, description="The script of the model's suggestions.")


class Entry(Struct):
    """A photo's caption and keywords: its sidecars', or else the model's."""

    id: str
    name: str
    version: str
    stamp: str  # Changes with the photo.
    caption: str | None
    keywords: list[str]
    source: Literal["sidecar", "model"] | None  # Of the caption.
    checked: bool
    confidence: float | None  # Only while the caption holds the model's sentence.
    suggestion: Caption | None
    error: str | None


class Entries(Struct):
    entries: list[Entry]


class Listed(Struct):
    ids: list[str]


class Keywords(Struct):
    keywords: list[str]


class Progress(Struct):
    id: str
    name: str
    path: str  # As it was given, quoted for a shell.
    listing: str  # Changes when photos come or go.
    photos: int
    described: int
    checked: int
    failed: int
    changing: tuple[int, int] | None = None  # Photos done and in all, of a change or its undoing.
    undoable: str | None = None  # The last change.


class Difference(Struct):
    name: str
    before: str
    after: str


class Preview(Struct):
    change: str
    photos: int
    examples: list[Difference]
    waiting: int  # Left out, since the model has not yet described them.
    refused: list[Caption]


class Outcome(Struct):
    photos: int
    refused: list[Caption]
