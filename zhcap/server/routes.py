"""The HTTP API."""

import asyncio
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated
from urllib.parse import parse_qs, urlencode

from fastapi import (
    APIRouter,
    Depends,
    File,
    Form,
    HTTPException,
    Query,
    Request,
    Response,
    UploadFile,
)
from fastapi.responses import StreamingResponse

from zhcap.errors import PhotoError, UsageError
from zhcap.records import Caption
from zhcap.retrieval.photo_index import PhotoIndex
from zhcap.server import corrections, limits
from zhcap.server.messages import (
    About,
    CaptionForm,
    Conversion,
    Converted,
    Explained,
    ExplainForm,
    Found,
    Upload,
    answers,
    as_json,
)
from zhcap.server.pictures import illustrated, off_the_loop, small_copy
from zhcap.server.served import Served
from zhcap.text.scripts import to_simplified, to_traditional
from zhcap.version import __version__

_NOT_A_PHOTO = 422
_AS_BYTES = "surrogateescape"  # Keeps a file name that is not UTF-8, as those from GBK zips are.


def captioning_routes(served: Served) -> APIRouter:
    router, batcher = APIRouter(prefix="/api", default_response_class=Response), served.batcher

    @router.get("/about", responses=answers(About))
    async def about() -> Response:
        """What this server runs."""
        manifests = [model.manifest for model in served.captioner.models]
        names, copies = [m.name for m in manifests], all(m.tagger for m in manifests)
        return as_json(About(__version__, names, served.searchable, bool(served.folder), copies))

    @router.post("/convert", responses=answers(Converted))
    def convert(conversion: Conversion) -> Response:
        """These texts in Traditional characters, or in Simplified ones."""
        in_script = to_traditional if conversion.traditional else to_simplified
        return as_json(Converted(list(map(in_script, conversion.texts))))

    @router.post("/caption", responses=answers(Caption), dependencies=[Depends(_one_photo)])
    async def caption(form: CaptionForm) -> Response:
        """The record that `zhcap caption --format jsonl` gives for this photo."""
        job = batcher.submit(form.photo(), form.options(), explained=False)
        record = (await asyncio.wrap_future(job)).record
        return as_json(record, _NOT_A_PHOTO if record.error else 200)

    @router.post("/explain", responses=answers(Explained), dependencies=[Depends(_one_photo)])
    async def explain(form: ExplainForm) -> Response:
        """That record, a small upright copy of the photo, and a heat map for each keyword."""
        job = batcher.submit(form.photo(), form.options(), explained=True)
        explanation = await asyncio.wrap_future(job)
        if explanation.record.error:
            return as_json(explanation.record, _NOT_A_PHOTO)
        return as_json(await off_the_loop(illustrated, explanation, Upload(form.image)))

    @router.post("/export", responses=answers("application/zip"))
    async def export(
        image: Annotated[list[UploadFile], File()], caption: Annotated[list[str], Form()]
    ) -> Response:
        """A data set for `zhcap train`, from an `image` and a `caption` for each correction."""
        if len(image) != len(caption):
            raise UsageError("the numbers of images and captions differ; send a caption for each")
        pairs = zip(map(Upload, image), caption, strict=True)
        archive = tempfile.TemporaryFile()  # noqa: SIM115 (The response reads it, and closes it.)
        await off_the_loop(corrections.write_data_set, [(u.name, u, c) for u, c in pairs], archive)
        name = {"content-disposition": f'attachment; filename="{corrections.FOLDER}.zip"'}
        return StreamingResponse(_chunks(archive), headers=name, media_type="application/zip")

    return router


def search_routes(served: Served) -> APIRouter:
    router = APIRouter(prefix="/api", default_response_class=Response)

    def opened() -> PhotoIndex:
        if (index := served.index()) is None:
            advice = "make one with 'zhcap index FOLDER', and start the server with --index DIR"
            raise HTTPException(404, f"this server has no index; {advice}")
        return index

    @router.get("/search", responses=answers(Found))
    def search(
        text: str = "",
        top: Annotated[int, Query(ge=1, le=limits.MAX_HITS)] = 10,
        taken: Annotated[str | None, Query(description="2021, 2021-10-03 or 2020..2021-06")] = None,
        folder: Annotated[str | None, Query(description="A path, or a folder's name.")] = None,
        without: Annotated[list[str] | None, Query(description="What must be absent.")] = None,
    ) -> Response:
        """The indexed photos that best match a description, or their own words."""
        hits = opened().search(text, top, taken=taken, folder=folder, without=without or ())
        previews = [f"/api/photo?{urlencode({'image': h.image}, errors=_AS_BYTES)}" for h in hits]
        return as_json(Found(hits, previews, opened().matches_well(hits)))

    @router.get("/photo", responses=answers("image/jpeg"))
    async def photo(image: str, request: Request) -> Response:
        """A small copy of an indexed photo, by the `image` that a search gave."""
        image = parse_qs(request.url.query, errors=_AS_BYTES).get("image", [image])[-1]
        if not await asyncio.to_thread(lambda: opened().holds(image)):
            raise HTTPException(404, "the index has no such photo; give an 'image' from a search")
        try:
            picture = await small_copy(Path(image))
        except PhotoError as error:
            raise HTTPException(404, f"{error}; index its folder again") from error
        return Response(picture, media_type="image/jpeg")

    return router


async def _one_photo(request: Request) -> None:
    """FastAPI would take the last of several, and say nothing."""
    if len((await request.form()).getlist("image")) > 1:
        raise UsageError("a request takes one image; send one request for each")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(1 << 20):
            yield chunk
