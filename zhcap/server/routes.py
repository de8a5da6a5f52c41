"""The HTTP API."""

import asyncio
import base64
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Annotated, Any, TypeVar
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
from PIL import Image

from zhcap.captioning.captioner import Captioner
from zhcap.common.parallel import cores
from zhcap.data.photos import read_thumbnail
from zhcap.errors import PhotoError, UsageError
from zhcap.records import Caption
from zhcap.retrieval.photo_index import PhotoIndex
from zhcap.server import corrections, limits
from zhcap.server.batching import Batcher
from zhcap.server.messages import (
    About,
    CaptionForm,
    Explained,
    ExplainForm,
    Found,
    Upload,
    answers,
    as_json,
)
from zhcap.version import __version__
from zhcap.visualize import painting
from zhcap.visualize.explaining import Explanation

T = TypeVar("T")
PREVIEW_SIDE = 640
_NOT_A_PHOTO = 422
_AS_BYTES = "surrogateescape"  # Keeps a file name that is not UTF-8, as those from GBK zips are.
# FastAPI's own pool would decode forty large photos at once.
_painters = ThreadPoolExecutor(cores())


def captioning_routes(captioner: Captioner, searchable: bool) -> APIRouter:
    router, batcher = APIRouter(prefix="/api", default_response_class=Response), Batcher(captioner)

    @router.get("/about", responses=answers(About))
    async def about() -> Response:
        """What this server runs."""
        names = [model.manifest.name for model in captioner.models]
        return as_json(About(__version__, names, searchable))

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
        return as_json(await _off_the_loop(_illustrated, explanation, Upload(form.image)))

    @router.post("/export", responses=answers("application/zip"))
    async def export(
        image: Annotated[list[UploadFile], File()], caption: Annotated[list[str], Form()]
    ) -> Response:
        """A data set for `zhcap train`, from an `image` and a `caption` for each correction."""
        if len(image) != len(caption):
            raise UsageError("the numbers of images and captions differ; send a caption for each")
        pairs = zip(map(Upload, image), caption, strict=True)
        archive = tempfile.TemporaryFile()  # noqa: SIM115 (The response reads it, and closes it.)
        await _off_the_loop(corrections.write_data_set, [(u.name, u, c) for u, c in pairs], archive)
        name = {"content-disposition": f'attachment; filename="{corrections.FOLDER}.zip"'}
        return StreamingResponse(_chunks(archive), headers=name, media_type="application/zip")

    return router


def search_routes(index: PhotoIndex | None) -> APIRouter:
    router = APIRouter(prefix="/api", default_response_class=Response)

    def opened() -> PhotoIndex:
        if index is None:
            raise HTTPException(404, "this server has no index; start it with --index DIR")
        return index

    @router.get("/search", responses=answers(Found))
    def search(text: str, top: Annotated[int, Query(ge=1, le=limits.MAX_HITS)] = 10) -> Response:
        """The indexed photos that best match a description."""
        hits = opened().search(text, top)
        previews = [f"/api/photo?{urlencode({'image': h.image}, errors=_AS_BYTES)}" for h in hits]
        return as_json(Found(hits, previews, opened().matches_well(hits)))

    @router.get("/photo", responses=answers("image/jpeg"))
    async def photo(image: str, request: Request) -> Response:
        """A small copy of an indexed photo, by the `image` that a search gave."""
        image = parse_qs(request.url.query, errors=_AS_BYTES).get("image", [image])[-1]
        if not await asyncio.to_thread(opened().holds, image):
            raise HTTPException(404, "the index has no such photo; give an 'image' from a search")
        try:
            picture = await _off_the_loop(read_thumbnail, Path(image), PREVIEW_SIDE)
        except PhotoError as error:
            raise HTTPException(404, f"{error}; index its folder again") from error
        return Response(painting.encoded(picture), media_type="image/jpeg")

    return router


async def _one_photo(request: Request) -> None:
    """FastAPI would take the last of several, and say nothing."""
    if len((await request.form()).getlist("image")) > 1:
        raise UsageError("a request takes one image; send one request for each")


async def _off_the_loop(work: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.wrap_future(_painters.submit(work, *arguments))


def _illustrated(explanation: Explanation, upload: Upload) -> Explained:
    photo = read_thumbnail(upload, PREVIEW_SIDE)
    maps = () if explanation.maps is None else explanation.maps
    heated = [_data_url(painting.with_activation(photo, scores)) for scores in maps]
    return Explained(explanation.record, _data_url(photo), heated)


def _data_url(picture: Image.Image) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(painting.encoded(picture)).decode()}"


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(1 << 20):
            yield chunk
