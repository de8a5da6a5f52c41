"""A real server on a free port, in a thread, for the tests of the API and of the page."""

import os
import shutil
import threading
from contextlib import closing, contextmanager
from functools import cache

import httpx
from conftest import ROOT
from PIL import Image, ImageDraw

import zhcap
from zhcap.server.listening import Listener
from zhcap.server.served import Served

CAT = ROOT / "docs" / "cat.jpg"
MARKUP = "<img src=x onerror=alert(1)>"


@cache
def builtin():
    return zhcap.load("builtin")


@contextmanager
def serving(index=None, host="127.0.0.1", token=None, folder=None, port=0, detailed=False):
    """Yields a client of the server, and the listener."""
    listener = Listener(host, port, token)
    with closing(Served(builtin(), index, folder, detailed)) as served:
        server = listener.server(served)
        thread = threading.Thread(target=server.run, args=([listener.socket],))
        thread.start()
        try:
            with httpx.Client(base_url=listener.url, timeout=60, trust_env=False) as client:
                yield client, listener
        finally:
            server.should_exit = True
            thread.join()


def contents(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def indexed_album(folder):
    """A cat with markup for a name, a disc with a GBK name, and a cat that is not indexed."""
    album = folder / "相册"
    album.mkdir()
    shutil.copy(CAT, album / f"{MARKUP}.jpg")
    disc = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(disc).circle((100, 100), 60, "red")
    disc.save(album / os.fsdecode("圆形.png".encode("gbk")))
    zhcap.index_photos(album, folder / "index")
    shutil.copy(CAT, album / "private.jpg")
    return folder / "index"
