"""The part of the HTTP API that reviews the folder."""

import asyncio
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Query, Response

from zhcap.encoders.features import NamedPhoto
from zhcap.errors import PhotoError
from zhcap.records import Caption
from zhcap.server import limits
from zhcap.server.batching import Batcher
from zhcap.server.messages import CaptionChoices, answers, as_json
from zhcap.server.pictures import small_copy
from zhcap.server.review.bulk import BulkEditor
from zhcap.server.review.folder import Folder
from zhcap.server.review.listing import Photo
from zhcap.server.review.messages import (
    Change,
    Edit,
    Entries,
    Entry,
    Keywords,
    Listed,
    Outcome,
    Preview,
    Progress,
    View,
)
from zhcap.server.review.sidecar_pair import ChangedMeanwhile
from zhcap.server.review.suggestions import stamp_of


def review_routes(folder: Folder, batcher: Batcher) -> APIRouter:
    router = APIRouter(prefix="/api/folder", default_response_class=Response)
    bulk = BulkEditor(folder)

    def find(id_: str) -> Photo:
        if photo := folder.photos.get(id_):
            return photo
        raise HTTPException(404, "the folder has no such photo")

    @router.get("", responses=answers(Progress))
    def progress() -> Response:
        """How far the model and the reviewer have come."""
        answer = folder.progress()
        answer.changing, answer.undoable = bulk.changing, bulk.undoable
        return as_json(answer)

    @router.post("/refresh", responses=answers(Progress))
    def refresh() -> Response:
        """List the folder again, and give its failed photos another try."""
        folder.refresh()
        return progress()

    @router.get("/ids", responses=answers(Listed))
    def ids(view: Annotated[View, Query()]) -> Response:
        """The photos that pass a filter, in order."""
        return as_json(Listed(folder.select(view)))

    @router.get("/keywords", responses=answers(Keywords))
    def keywords() -> Response:
        """The folder's commonest keywords."""
        return as_json(Keywords(folder.common_keywords()))

    @router.get("/photos", responses=answers(Entries))
    def entries(
        id: Annotated[list[str], Query(max_length=limits.MAX_ENTRIES)], traditional: bool = False
    ) -> Response:
        """These photos' entries. The model describes them next, if it has not yet."""
        photos = list(filter(None, map(folder.photos.get, id)))
        return as_json(Entries(folder.show(photos, traditional)))

    @router.post("/photos/{id}", responses=answers(Entry))
    def save(id: str, edit: Edit, traditional: bool = False) -> Response:
        """Write the photo's sidecars, unless they have changed since `version`."""
        try:
            return as_json(folder.save(find(id), edit, traditional))
        except ChangedMeanwhile as error:
            raise HTTPException(409, str(error)) from error

    @router.get("/photos/{id}/picture", responses=answers("image/jpeg"))
    async def picture(
        id: str,
        side: Annotated[int, Query(ge=16, le=limits.MAX_SIDE)] = 400,
        if_none_match: Annotated[str, Header(include_in_schema=False)] = "",
    ) -> Response:
        """A small, upright copy."""
        photo = find(id)
        tag = {"etag": f'"{await asyncio.to_thread(stamp_of, photo)}"'}
        if if_none_match == tag["etag"]:
            return Response(status_code=304, headers=tag)
        folder.background.give_way()
        try:
            copy = await small_copy(Path(photo.path), side)
        except PhotoError as error:
            raise HTTPException(404, str(error)) from error
        folder.background.give_way()  # The next one is waiting.
        return Response(copy, headers=tag, media_type="image/jpeg")

    @router.post("/photos/{id}/caption", responses=answers(Caption))
    async def caption(id: str, choices: CaptionChoices) -> Response:
        """Describe the photo again, with these options. Nothing is stored."""
        job = batcher.submit(NamedPhoto(id, Path(find(id).path)), choices.options(), False)
        record = (await asyncio.wrap_future(job)).record
        return as_json(record, 422 if record.error else 200)

    @router.post("/changes", responses=answers(Preview))
    def preview(change: Change) -> Response:
        """What a change to many photos would do. Nothing is written."""
        return as_json(bulk.preview(change))

    @router.post("/changes/{change}/apply", responses=answers(Outcome))
    def apply(change: str) -> Response:
        """Write what the preview showed, but for photos whose sidecars have changed since."""
        return as_json(bulk.apply(change))

    @router.post("/changes/{change}/undo", responses=answers(Outcome))
    def undo(change: str) -> Response:
        """Put back the very files, but for those that have changed since."""
        return as_json(bulk.undo(change))

    return router
