"""The page and the API as one application, behind the guard."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from zhcap.errors import ZhcapError
from zhcap.server.guard import Guard, refusal
from zhcap.server.messages import SCHEMAS
from zhcap.server.review.routes import review_routes
from zhcap.server.routes import captioning_routes, search_routes
from zhcap.server.served import Served
from zhcap.version import __version__
from zhcap.visualize.fonts import FONT

PAGE = Path(__file__).parent / "page"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}


def create_app(served: Served, loopback: bool, token: str | None) -> ASGIApp:
    # FastAPI's own documentation pages load their scripts from other hosts. With no
    # `openapi_url` it has none, in any version.
    app = FastAPI(title="zhcap", version=__version__, openapi_url=None)
    app.include_router(captioning_routes(served))
    app.include_router(search_routes(served))
    if served.folder:
        app.include_router(review_routes(served.folder, served.batcher))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(PAGE / "index.html")

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi() -> Response:
        return JSONResponse(app.openapi())

    @app.get("/page/font.otf", include_in_schema=False)
    async def font() -> Response:
        return FileResponse(FONT)

    # Windows takes these from its registry, where they may be text/plain. A browser then
    # refuses the page's modules and style sheet.
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        return refusal(error)

    @app.exception_handler(ZhcapError)
    async def failed(_: Request, error: ZhcapError) -> Response:
        return refusal(HTTPException(422, str(error)))

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        problems = "; ".join(
            f"{'.'.join(map(str, each['loc'][1:]))}: {each['msg']}" for each in error.errors()[:5]
        )
        return refusal(HTTPException(422, f"{problems}; /openapi.json lists the fields"))

    description = app.openapi()  # FastAPI keeps it, and knows only pydantic's types.
    description["components"]["schemas"].update(SCHEMAS)
    if token:
        description["components"]["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer"}
        }
        description["security"] = [{"token": []}]
    return Guard(app, loopback, token)
