"""The HTTP API, over real sockets, with the built-in model."""

import base64
import io
import json
import mimetypes
import re
import signal
import socket
import subprocess
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
from conftest import command
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from serving import CAT, MARKUP, builtin, indexed_album, serving

from zhcap.captioning.describer import Describer
from zhcap.captioning.options import CaptionOptions
from zhcap.captioning.writers import to_json
from zhcap.data.dataset import load_dataset
from zhcap.encoders.features import NamedPhoto
from zhcap.errors import ZhcapError
from zhcap.server import limits
from zhcap.server.batching import Batcher
from zhcap.server.corrections import write_data_set
from zhcap.server.listening import Listener

UPLOAD = {"image": ("cat.jpg", CAT.read_bytes())}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(indexed_album(tmp_path_factory.mktemp("album"))) as (client, _):
        yield client


def png(colour, size=(40, 30)):
    stream = io.BytesIO()
    Image.new("RGB", size, colour).save(stream, "PNG")
    return stream.getvalue()


def begin_upload(client, length):
    """A request that has sent its headers, and no more."""
    connection = socket.create_connection((client.base_url.host, client.base_url.port), 20)
    connection.sendall(
        b"POST /api/caption HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n"
        b"Content-Type: multipart/form-data; boundary=x\r\nExpect: 100-continue\r\n\r\n" % length
    )
    return connection


def status_on(connection):
    return int(connection.recv(4096).split()[1])


def test_scripts_keep_their_type_whatever_the_system_calls_them():
    for suffix in (".js", ".css"):
        mimetypes.add_type("text/plain", suffix)  # As some Windows registries have it.
    with serving(None) as (client, _):
        types = [client.get(f"/page/{n}").headers["content-type"] for n in ("main.js", "style.css")]
    assert [kind.split(";")[0] for kind in types] == ["text/javascript", "text/css"]


def test_the_command_serves_on_loopback_and_stops_cleanly():
    with subprocess.Popen(command("serve", "--port", 0), stderr=subprocess.PIPE, text=True) as run:
        try:
            url = next(m[0] for line in run.stderr if (m := re.search(r"http://\S+", line)))
            answer = httpx.post(f"{url}api/caption", files=UPLOAD, timeout=60, trust_env=False)
        finally:
            run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", url)
    assert "猫" in answer.json()["caption"]
    assert run.returncode == 0


def test_a_connection_outlasts_the_time_for_which_clients_reuse_it(client):
    with closing(HTTPConnection(client.base_url.host, client.base_url.port, 20)) as connection:
        for pause in (0, httpx.Limits().keepalive_expiry + 1):
            time.sleep(pause)
            connection.request("GET", "/openapi.json")
            assert json.load(connection.getresponse())["info"]["title"] == "zhcap"


def test_32_clients_get_the_commands_records(client, photos):
    choices = [{}, {"include": ["白色"], "exclude": ["一个"], "top": 3}, {"n_best": 2}]
    jobs = [(photos[n % 4], choices[n % 4 % 3]) for n in range(32)]

    def ask(job):
        photo, options = job
        files = {"image": (str(photo), photo.read_bytes())}
        return client.post("/api/caption", files=files, data=options).text

    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(ask, jobs))
    alone = [to_json(builtin().caption(photo, **options)[0]) for photo, options in jobs[:4]]
    assert answers == 8 * alone


def test_waiting_requests_share_a_batch_and_a_failure_ends_only_its_own(monkeypatch):
    sizes, records = [], Describer.records
    reading, release = threading.Event(), threading.Event()

    def counted(describer, photos, **given):
        sizes.append(len(photos))
        if len(sizes) == 1:
            raise MemoryError
        return records(describer, photos, **given)

    class SlowFile:
        def read_bytes(self):
            reading.set()
            release.wait(20)
            return CAT.read_bytes()

    monkeypatch.setattr(Describer, "records", counted)
    batcher = Batcher(builtin())
    first = batcher.submit(NamedPhoto("first", SlowFile()), CaptionOptions(), False)
    reading.wait(20)
    rest = [
        batcher.submit(NamedPhoto("", p), CaptionOptions(), False) for p in (CAT, b"text", CAT, CAT)
    ]
    rest.pop().cancel()
    release.set()
    assert isinstance(first.exception(20), MemoryError)
    assert [bool(job.result(20).record.caption) for job in rest] == [True, False, True]
    assert sizes == [1, 3]


@pytest.mark.parametrize("path", ["/api/caption", "/api/explain"])
@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"words", "not a JPEG"),
        (UPLOAD["image"][1][:9000], "cut"),
        (png(0), "blank"),
    ],
    ids=["empty", "text", "truncated", "blank"],
)
def test_what_is_not_a_photo_gets_an_error_record(client, path, content, reason):
    answer = client.post(path, files={"image": ("图 1.jpg", content)})
    assert answer.status_code == 422
    assert answer.json()["image"] == "图 1.jpg"
    assert reason in answer.json()["error"]


@pytest.mark.parametrize(
    ("files", "fields", "cause"),
    [
        (None, {}, "required"),
        (None, {"image": str(CAT)}, "image"),  # Neither a path nor a URL is ever opened.
        (2 * [*UPLOAD.items()], {}, "one image"),
        (UPLOAD, {"beam_size": 11}, "beam_size"),
        (UPLOAD, {"topp": 3}, "topp"),
        (UPLOAD, {"include": "猫", "exclude": "猫"}, "both included and excluded"),
    ],
    ids=["nothing", "path", "two", "beam", "misspelt", "clash"],
)
def test_a_wrong_request_is_told_why(client, files, fields, cause):
    answer = client.post("/api/caption", files=files, data=fields)
    assert answer.status_code == 422
    assert cause in answer.json()["error"]


def test_explain_adds_pictures_to_the_same_record(client):
    fields = {"top": 2, "traditional": True}
    answer = client.post("/api/explain", files=UPLOAD, data=fields).json()
    assert answer["record"] == client.post("/api/caption", files=UPLOAD, data=fields).json()
    assert "貓" in answer["record"]["caption"]
    pictures = {base64.b64decode(url.split(",")[1]) for url in [answer["preview"], *answer["maps"]]}
    assert [Image.open(io.BytesIO(each)).size for each in pictures] == 3 * [Image.open(CAT).size]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1234", "Origin": "http://localhost:1234"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "photos.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "localhost:80@photos.example"}, 403),
        ({"Origin": "http://photos.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_loopback_refuses_other_sites(client, headers, status):
    assert client.get("/api/about", headers=headers).status_code == status


def test_any_other_address_needs_a_token():
    with serving(host="0.0.0.0") as (client, listener):
        assert len(listener.token) >= 32
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": listener.token}):
            assert client.post("/api/caption", files=UPLOAD, headers=headers).status_code == 401
        assert client.get("/openapi.json").status_code == 401
        client.headers.update({"Authorization": f"Bearer {listener.token}", "Host": "lab.example"})
        assert client.post("/api/caption", files=UPLOAD).status_code == 200
        assert "--index" in client.get("/api/search?text=猫").json()["error"]


def test_a_taken_port_is_a_clear_error(client):
    with pytest.raises(ZhcapError, match="--port"):
        Listener("127.0.0.1", client.base_url.port)


def test_a_large_upload_is_refused_before_it_is_read(client, monkeypatch):
    with begin_upload(client, limits.MAX_UPLOAD + 1) as connection:
        assert status_on(connection) == 413
    monkeypatch.setattr(limits, "MAX_UPLOAD", 20_000)
    form = client.build_request("POST", "/api/caption", files=UPLOAD)
    kind = {"Content-Type": form.headers["Content-Type"]}
    assert client.post("/api/caption", content=iter([form.read()]), headers=kind).status_code == 413


def test_a_full_queue_refuses_and_a_stalled_upload_gives_up_its_place(client, monkeypatch):
    with ExitStack() as stack:
        queue = [stack.enter_context(begin_upload(client, 99)) for _ in range(limits.MAX_QUEUE)]
        assert {status_on(connection) for connection in queue} == {100}
        refused = client.post("/api/caption", files=UPLOAD)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "2")
        assert client.get("/").status_code == 200
        monkeypatch.setattr(limits, "MAX_SILENCE", 0.2)
        for connection in queue:
            connection.sendall(b"-")
        assert {status_on(connection) for connection in queue} == {408}
    assert client.get("/api/about").status_code == 200


def test_search_finds_photos_and_no_other_file_is_served(client):
    found = client.get("/api/search", params={"text": "一只猫"}).json()
    cat = Path(found["hits"][0]["image"])
    assert (cat.stem, found["matches_well"]) == (MARKUP, True)
    photo = client.get("/api/photo", params={"image": cat})
    assert Image.open(io.BytesIO(photo.content)).size == Image.open(CAT).size
    assert [client.get(address).status_code for address in found["previews"]] == [200, 200]
    for other in (cat.with_name("private.jpg"), f"{cat}/../private.jpg", CAT, "", "a\0b"):
        assert client.get("/api/photo", params={"image": other}).status_code == 404
    for path in ("/page/%2e%2e/app.py", "/page/..%2fapp.py", "/page/%00", "/docs", "/redoc"):
        assert client.get(path).status_code == 404
    assert "empty" in client.get("/api/search", params={"text": " "}).json()["error"]


def test_search_takes_filters_and_says_why(client):
    (disc,) = client.get("/api/search", params={"text": "圆形", "without": "猫"}).json()["hits"]
    assert disc["matches"] == [{"source": "file", "text": "圆形"}]
    assert not client.get("/api/search", params={"taken": "1999"}).json()["hits"]
    assert "no folder" in client.get("/api/search", params={"folder": "别处"}).json()["error"]


def test_the_description_is_whole(client):
    description = client.get("/openapi.json").json()
    schemas = description["components"]["schemas"]
    assert set(re.findall(r'/schemas/(\w+)"', json.dumps(description))) <= set(schemas)
    assert (
        "multipart/form-data"
        in description["paths"]["/api/caption"]["post"]["requestBody"]["content"]
    )
    record = client.post("/api/caption", files=UPLOAD).json()
    assert set(record) <= set(schemas["Caption"]["properties"])


def test_an_export_is_a_data_set(client):
    sent = [
        ("a.png", png("red"), "红色的\n一块"),
        ("a.png", png("blue"), '=蓝色, "一块"'),
        ("../../猫 1.JPG", CAT.read_bytes(), "一只猫。"),
        ("../../猫 1.JPG", CAT.read_bytes(), "猫的脸。"),
    ]
    files, captions = [("image", each[:2]) for each in sent], [each[2] for each in sent]
    answer = client.post("/api/export", files=files, data={"caption": captions})
    zipfile.ZipFile(io.BytesIO(answer.content)).extractall()
    assert {e.file.read_bytes(): e.captions for e in load_dataset("corrections").examples} == {
        png("red"): ["红色的 一块"],
        png("blue"): ['=蓝色, "一块"'],
        CAT.read_bytes(): ["一只猫。", "猫的脸。"],
    }
    for photo, caption in [(b"words", "字"), (png("red"), " "), (png("red"), ["一", "二"])]:
        files = {"image": ("a.png", photo)}
        assert client.post("/api/export", files=files, data={"caption": caption}).status_code == 422


@given(st.text(st.sampled_from("./\\:*\0\n aé猫")), st.sampled_from(["", ".jpg", ".exe", "/"]))
def test_any_name_stays_a_photo_inside_the_export(stem, suffix):
    stream = io.BytesIO()
    write_data_set([(stem + suffix, CAT, "猫")], stream)
    photo, _ = zipfile.ZipFile(stream).namelist()
    assert re.fullmatch(r"corrections/images/[\w-]+\.jpg", photo)
