"""What requests and answers hold. The OpenAPI description is made from these."""

import threading
from typing import Annotated, Any

import msgspec
from fastapi import Form, Response, UploadFile
from msgspec import Struct
from pydantic import BaseModel, Field

from zhcap.captioning.options import CaptionOptions
from zhcap.captioning.writers import to_json
from zhcap.config import parse
from zhcap.encoders.features import NamedPhoto
from zhcap.records import Caption, Hit
from zhcap.server import limits
from zhcap.visualize.explaining import MAX_MAPS


class Upload:
    """It stays in its temporary file until its turn, so that a long queue takes little memory."""

    def __init__(self, file: UploadFile) -> None:
        self.name, self._stream = file.filename or "image", file.file
        self._lock = threading.Lock()

    def read_bytes(self) -> bytes:
        # Each encoder of an ensemble reads it, and at the same time.
        with self._lock:
            self._stream.seek(0)
            return self._stream.read()


class CaptionChoices(BaseModel, extra="forbid"):
    """The options of `zhcap caption`."""

    include: list[str] = Field([], description="Words that the caption must have.")
    exclude: list[str] = Field(
        [], max_length=limits.MAX_EXCLUDED, description="Words that it must not have."
    )
    name: list[str] = Field(
        [], max_length=limits.MAX_EXCLUDED, description="For the subject, or as in 猫=咪咪."
    )
    detailed: bool = Field(False, description="Write 30 to 60 characters.")
    min_probability: float | None = Field(None, ge=0, le=1, description="Of a keyword.")
    top: int = Field(5, ge=0, le=limits.MAX_KEYWORDS, description="How many keywords.")
    n_best: int = Field(1, ge=1, le=limits.MAX_BEAM, description="How many captions.")
    beam_size: int | None = Field(None, ge=1, le=limits.MAX_BEAM)
    traditional: bool = Field(False, description="Write Traditional characters.")
    ocr: bool | None = Field(None, description="Read the writing, or not. Default: where it shows.")

    def options(self) -> CaptionOptions:
        return parse(self.model_dump(exclude={"image"}), CaptionOptions)


class CaptionRequest(CaptionChoices):
    """The fields other than `image` are the options of `zhcap caption`."""

    image: UploadFile

    def photo(self) -> NamedPhoto:
        upload = Upload(self.image)
        return NamedPhoto(upload.name, upload)


class ExplainRequest(CaptionRequest):
    top: int = Field(5, ge=0, le=MAX_MAPS, description="How many keywords, each with a map.")


CaptionForm = Annotated[CaptionRequest, Form(media_type="multipart/form-data")]
ExplainForm = Annotated[ExplainRequest, Form(media_type="multipart/form-data")]


class Conversion(BaseModel, extra="forbid"):
    texts: list[Annotated[str, Field(max_length=limits.MAX_SIDECAR)]] = Field(
        max_length=limits.MAX_CONVERTED
    )
    traditional: bool = Field(True, description="False for Simplified characters.")


class Converted(Struct):
    texts: list[str]


class Explained(Struct):
    """Pictures are JPEGs in data: URLs."""

    record: Caption
    preview: str
    maps: list[str]  # One for each keyword; none if the model's encoder allows none.


class Found(Struct):
    hits: list[Hit]
    previews: list[str]  # The address of each hit's small copy.
    matches_well: bool


class About(Struct):
    version: str
    models: list[str]
    searchable: bool
    reviewing: bool  # Whether it was started with --folder.
    copies_keywords: bool  # Whether the models take `detailed` and `name`.


class Problem(Struct):
    error: str


SCHEMAS: dict[str, Any] = {}  # Of every type that `answers` has been given.


def answers(success: type[Struct] | str) -> dict[int | str, dict[str, Any]]:
    """A route's responses, for the description: JSON of that type, or that media type."""

    def content(kind: type[Struct] | str) -> dict[str, Any]:
        if isinstance(kind, str):
            return {kind: {}}
        template = "#/components/schemas/{name}"
        (reference,), schemas = msgspec.json.schema_components([kind], ref_template=template)
        SCHEMAS.update(schemas)
        return {"application/json": {"schema": reference}}

    return {
        200: {"content": content(success)},
        "4XX": {"description": "The cause, and what to do about it.", "content": content(Problem)},
    }


def as_json(answer: Struct, status: int = 200) -> Response:
    # A file name that is not UTF-8 has lone surrogates, whose Python escapes are valid JSON.
    body = to_json(answer).encode(errors="backslashreplace")
    return Response(body, status, media_type="application/json")
