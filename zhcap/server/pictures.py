"""The pictures in answers, made on threads of their own."""

import asyncio
import base64
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image

from zhcap.common.parallel import cores
from zhcap.data.photos import read_thumbnail
from zhcap.server.messages import Explained, Upload
from zhcap.visualize import painting
from zhcap.visualize.explaining import Explanation

T = TypeVar("T")
PREVIEW_SIDE = 640
# FastAPI's own pool would decode forty large photos at once.
_painters = ThreadPoolExecutor(cores())


async def off_the_loop(work: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.wrap_future(_painters.submit(work, *arguments))


async def small_copy(photo: Path, side: int = PREVIEW_SIDE) -> bytes:
    return await off_the_loop(lambda: painting.encoded(read_thumbnail(photo, side)))


def illustrated(explanation: Explanation, upload: Upload) -> Explained:
    photo = read_thumbnail(upload, PREVIEW_SIDE)
    maps = () if explanation.maps is None else explanation.maps
    heated = [_data_url(painting.with_activation(photo, scores)) for scores in maps]
    return Explained(explanation.record, _data_url(photo), heated)


def _data_url(picture: Image.Image) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(painting.encoded(picture)).decode()}"
