"""Reviewing a folder through the HTTP API: what is written, and what never is."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from conftest import run
from hypothesis import given
from hypothesis import strategies as st
from serving import CAT, builtin, contents, serving

from zhcap.data.dataset import load_dataset
from zhcap.data.reader import read_sidecars
from zhcap.errors import UsageError
from zhcap.server import limits
from zhcap.server.batching import Batcher
from zhcap.server.review import sidecar_pair
from zhcap.server.review.listing import list_photos
from zhcap.server.review.messages import clean_caption, clean_keyword

FOREIGN_XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmp:Rating="4"
 xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/">
<dc:description><rdf:Alt><rdf:li xml:lang="x-default">奶奶家的猫</rdf:li></rdf:Alt></dc:description>
<dc:subject><rdf:Bag><rdf:li>巴黎</rdf:li><rdf:li>咪咪</rdf:li></rdf:Bag></dc:subject>
<lr:hierarchicalSubject><rdf:Bag><rdf:li>地点|巴黎</rdf:li><rdf:li>宠物|咪咪</rdf:li></rdf:Bag>
</lr:hierarchicalSubject></rdf:Description></rdf:RDF></x:xmpmeta>"""


class Reviewer:
    def __init__(self, client):
        self.client = client

    def entries(self, **view):
        ids = self.client.get("/api/folder/ids", params=view).json()["ids"]
        found = self.client.get("/api/folder/photos", params={"id": ids}).json() if ids else {}
        return {entry["name"]: entry for entry in found.get("entries", ())}

    def save(self, entry, caption="一只猫。", keywords=("猫",), **more):
        edit = {"version": entry["version"], "caption": caption, "keywords": keywords, **more}
        return self.client.post(f"/api/folder/photos/{entry['id']}", json=edit)

    def preview(self, action, text, replacement="", **view):
        ids = [entry["id"] for entry in self.entries(**view).values()]
        change = {"ids": ids, "action": action, "text": text, "replacement": replacement}
        return self.client.post("/api/folder/changes", json=change).json()

    def do(self, preview, verb):
        return self.client.post(f"/api/folder/changes/{preview['change']}/{verb}").json()

    def settle(self):
        for _ in range(1200):
            if (now := self.client.get("/api/folder").json())["described"] == now["photos"]:
                return self.entries()
            time.sleep(0.05)
        pytest.fail("the folder is never described")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serving(folder=(folder := tmp_path_factory.mktemp("folder"))) as (client, _):
        yield folder, Reviewer(client)


@pytest.fixture
def review(served):
    """Fills the served folder: None is the cat, whose caption the server then has already."""
    folder, reviewer = served

    def fill(files):
        for old in folder.iterdir():
            shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
        for name, content in files.items():
            (path := folder / name).parent.mkdir(exist_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is None:
                shutil.copy2(CAT, path)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        reviewer.client.post("/api/folder/refresh")
        return folder, reviewer

    return fill


def exiftool(path):
    return json.loads(subprocess.check_output(["exiftool", "-j", path]))[0]


def test_looking_writes_nothing_and_the_list_sorts_and_filters(review, photos):
    (own,) = builtin().caption(CAT)
    files = {"a.jpg": None, "a.txt": f"my style, {own.caption}", "b.jpg": None, "e.jpg": b"words"}
    files |= {"b.txt": "窗邊的狸花貓\r\n第二句\r\n".encode("gbk"), "c.jpg": None}
    files |= {"c.jpg.xmp": FOREIGN_XMP, "d/1.jpg": photos[0].read_bytes()}
    folder, reviewer = review(files | {"d/2.jpg": photos[1].read_bytes()})
    before, entries = contents(folder), reviewer.settle()
    assert entries["a.jpg"]["confidence"] == own.confidence
    assert (entries["b.jpg"]["caption"], entries["b.jpg"]["confidence"]) == (
        "窗邊的狸花貓\n第二句",
        None,
    )
    assert (entries["c.jpg"]["caption"], entries["c.jpg"]["keywords"]) == (
        "奶奶家的猫",
        ["巴黎", "咪咪"],
    )
    assert entries["d/1.jpg"]["source"] == "model"
    assert entries["d/1.jpg"]["caption"] == builtin().caption(photos[0], n_best=3)[0].caption

    for order, backwards in (("least_confident", False), ("most_confident", True)):
        figures = [entry["confidence"] for entry in reviewer.entries(order=order).values()]
        assert figures == sorted(figures[:3], reverse=backwards) + 3 * [None]
    assert list(reviewer.entries(word="狸花猫 B.JPG")) == ["b.jpg"]
    assert list(reviewer.entries(keyword="咪咪")) == ["c.jpg"]
    assert list(reviewer.entries(state="failed")) == ["e.jpg"]
    assert "巴黎" in reviewer.client.get("/api/folder/keywords").json()["keywords"]
    assert reviewer.preview("add_keyword", "新")["photos"] == 6
    assert contents(folder) == before


def test_an_edit_reaches_training_and_photo_managers_and_keeps_the_rest(review):
    files = {"a.jpg": None, "a.txt": "旧的".encode("gbk"), "a.jpg.xmp": FOREIGN_XMP, "b.jpg": None}
    folder, reviewer = review(files | {"old.csv": "image,caption\na.jpg,机器写的\n"})
    entries = reviewer.entries()
    reviewer.save(entries["a.jpg"], "旧的", ["咪咪", "<狸花猫>"])
    saved = reviewer.save(entries["b.jpg"], "第一稿", ["猫", "狗"]).json()
    reviewer.save(saved, " 一只猫。\n\n猫的脸。", ["猫"])

    assert (folder / "a.txt").read_bytes() == files["a.txt"]
    a, b = exiftool(folder / "a.jpg.xmp"), exiftool(folder / "b.jpg.xmp")
    assert (a["Rating"], a["Description"], a["Subject"]) == (4, "奶奶家的猫", ["咪咪", "<狸花猫>"])
    assert a["HierarchicalSubject"] == ["宠物|咪咪", "<狸花猫>"]
    assert (b["Description"], b["Subject"], b["TagsList"]) == ("一只猫。\n猫的脸。", "猫", "猫")
    assert [(e.captions, set(e.tags)) for e in load_dataset(folder).examples] == [
        (["旧的"], {"咪咪", "<狸花猫>"}),
        (["一只猫。", "猫的脸。"], {"猫"}),
    ]
    assert list(reviewer.entries(state="checked")) == ["a.jpg", "b.jpg"]
    (folder / "b.txt").write_text("别的程序写的", "utf-8")
    assert list(reviewer.entries(state="unchecked")) == ["b.jpg"]


def test_training_takes_no_keywords_that_nobody_reviewed(review):
    folder, _ = review({"a.jpg": None, "a.txt": "猫", "a.jpg.xmp": FOREIGN_XMP})
    assert load_dataset(folder).examples[0].tags == []


@pytest.mark.parametrize("name", ["a.txt", "a.jpg.txt", "a.jpg.xmp", "a.xmp"])
def test_a_sidecar_that_changed_meanwhile_is_never_overwritten_or_hidden(review, name):
    folder, reviewer = review({"a.jpg": None})
    entry = reviewer.entries()["a.jpg"]
    (folder / name).write_text(FOREIGN_XMP if name.endswith("xmp") else "别人写的", "utf-8")
    before = contents(folder)
    assert reviewer.save(entry).status_code == 409
    assert contents(folder) == before
    entry = reviewer.entries()["a.jpg"]
    assert [reviewer.save(entry).status_code for _ in range(2)] == [200, 200]  # Sent twice.
    assert len(contents(folder)) == 3


@pytest.mark.parametrize("mishap", ["another writer", "a full disk"])
def test_a_save_is_all_or_nothing(review, monkeypatch, mishap):
    folder, reviewer = review({"a.jpg": None, "a.txt": "旧的"})
    entry, write = reviewer.entries()["a.jpg"], sidecar_pair.write_synced

    def write_with_mishap(path, content):
        write(path, content)
        if content.startswith(b"<?xml") and mishap == "a full disk":
            raise OSError(28, "No space left on device")
        if mishap == "another writer":
            (folder / "a.txt").write_text("新的", "utf-8")

    monkeypatch.setattr(sidecar_pair, "write_synced", write_with_mishap)
    status, text = (422, "旧的") if mishap == "a full disk" else (409, "新的")
    assert reviewer.save(entry).status_code == status
    assert contents(folder) == {"a.jpg": CAT.read_bytes(), "a.txt": text.encode()}


def test_namesakes_and_odd_names_get_their_own_sidecars(review):
    odd = os.fsdecode("圆.jpg".encode("gbk"))
    folder, reviewer = review({"a.jpg": None, "a.png": None, "a.txt": "共用的", odd: None})
    entries = reviewer.entries()
    assert reviewer.save(entries["a.jpg"], "自己的").json()["caption"] == "自己的"
    assert reviewer.save(entries[odd], "圆的").status_code == 200
    read = {entry.photo: entry.text for entry in read_sidecars(folder)}
    assert read == {"a.jpg": "自己的", "a.png": "共用的", odd: "圆的"}


def test_it_touches_only_plain_sidecars_inside_the_folder(review, tmp_path):
    (tmp_path / "diary.txt").write_text("private")
    shutil.copy(CAT, tmp_path)
    files = {"a.jpg": None, "a.txt": tmp_path / "diary.txt", "linked": tmp_path, "b.jpg": None}
    files |= {"b.jpg.xmp": "<broken", "c.jpg": None, "c.txt": "只读", "d.jpg": None, "e.jpg": None}
    folder, reviewer = review(files | {"d.txt": "长" * limits.MAX_SIDECAR})
    (folder / "c.txt").chmod(0o444)
    entries = reviewer.entries()
    (folder / "e.jpg").unlink()
    before = contents(folder), contents(tmp_path)
    causes = {"a.jpg": "link", "b.jpg": "not XMP", "c.jpg": "read-only", "d.jpg": "64 KB"}
    assert "private" not in str(entries)
    for name, entry in entries.items():
        assert (causes | {"e.jpg": "no such file"})[name] in reviewer.save(entry).json()["error"]
    for name in ("a.jpg", "..%2Fcat.jpg", "0" * 16):
        assert reviewer.save({"id": name, "version": ""}).status_code == 404
        assert reviewer.client.get(f"/api/folder/photos/{name}/picture").status_code == 404
    assert (contents(folder), contents(tmp_path)) == before


def test_wrong_edits_and_foreign_senders_are_refused(review):
    folder, reviewer = review({"a.jpg": None})
    entry = reviewer.entries()["a.jpg"]
    for caption, keywords, cause in [
        (" ", [], "empty"),
        ("长" * 2001, [], "2000"),
        ("猫", [" "], "keyword"),
    ]:
        assert cause in reviewer.save(entry, caption, keywords).json()["error"]
    address = f"/api/folder/photos/{entry['id']}"
    edit = json.dumps({"version": entry["version"], "caption": "猫", "keywords": []})
    for body, headers, status in [
        (edit, {"Origin": "http://photos.example"}, 403),
        (edit.replace("732b", "d800"), {}, 422),
        ("[" * 100_000, {}, 400),
        (edit + " " * limits.MAX_JSON, {}, 413),
    ]:
        headers["Content-Type"] = "application/json"
        assert reviewer.client.post(address, content=body, headers=headers).status_code == status
    assert list(contents(folder)) == ["a.jpg"]


def test_changes_to_many_do_what_the_preview_showed_and_undo_restores_the_bytes(review):
    files = {"a.jpg": None, "a.txt": "小貓和小貓".encode("gbk"), "b.jpg": None, "b.txt": "小猫"}
    folder, reviewer = review(files | {"c.jpg": None, "c.jpg.xmp": FOREIGN_XMP})
    reviewer.save(reviewer.settle()["b.jpg"], "小猫", ["咪咪"])
    before = contents(folder)

    replaced = reviewer.preview("replace", "小猫", r"\1咪咪")
    assert [each["after"] for each in replaced["examples"]] == [r"\1咪咪和\1咪咪", r"\1咪咪"]
    assert [reviewer.do(replaced, "apply")["photos"] for _ in range(2)] == [2, 2]
    assert list(reviewer.entries(state="checked", word="咪咪")) == ["b.jpg"]
    reviewer.do(added := reviewer.preview("add_keyword", "宠物", state="unchecked"), "apply")
    reviewer.do(removed := reviewer.preview("remove_keyword", "咪咪"), "apply")
    keywords = [entry["keywords"] for entry in reviewer.entries().values()]
    assert (keywords[0][-1], *keywords[1:]) == ("宠物", [], ["巴黎", "宠物"])
    assert not (folder / "c.txt").exists()  # A keyword puts no unchecked caption into training.
    for change in (removed, added, replaced):
        assert reviewer.client.get("/api/folder").json()["undoable"] == change["change"]
        assert not reviewer.do(change, "undo")["refused"]
    assert contents(folder) == before

    assert "empty" in reviewer.preview("replace", "小猫")["refused"][0]["error"]
    change = reviewer.preview("replace", "小猫", "狗")
    (folder / "a.txt").write_text("one")
    assert [each["image"] for each in reviewer.do(change, "apply")["refused"]] == ["a.jpg"]
    (folder / "b.txt").write_text("two")
    assert [each["image"] for each in reviewer.do(change, "undo")["refused"]] == ["b.jpg"]
    assert [(folder / name).read_text() for name in ("a.txt", "b.txt")] == ["one", "two"]


def test_suggestions_outlast_a_restart_but_not_a_new_photo(tmp_path, photos, monkeypatch):
    for name in ("a.jpg", "b.jpg"):
        shutil.copy(CAT, name)
    with serving(folder=tmp_path) as (client, _):
        first = Reviewer(client).settle()
    shutil.copy(photos[0], "b.jpg")
    asked, submit = [], Batcher.submit
    monkeypatch.setattr(
        Batcher, "submit", lambda *a, **k: asked.append(a[1].photo.name) or submit(*a, **k)
    )
    with serving(folder=tmp_path, token="key") as (client, _):
        assert client.get("/api/folder").status_code == 401
        client.headers["Authorization"] = "Bearer key"
        second = Reviewer(client).settle()
    assert asked == ["b.jpg"]
    assert second["a.jpg"] == first["a.jpg"]
    assert second["b.jpg"]["caption"] != first["b.jpg"]["caption"]


def test_the_command_names_a_wrong_folder():
    assert "there is no folder" in run("serve", "--folder", "absent", status=1).stderr


TEXTS = st.text(st.sampled_from("猫貓 a<&\n\r\t\0\x85\ufeff\u3000😀"), max_size=8)


@given(TEXTS, TEXTS)
def test_whatever_is_saved_reads_back_the_same(tmp_path, text, word):
    try:
        caption, keywords = clean_caption(text), (clean_keyword(word),)
    except UsageError:
        return
    shutil.copy(CAT, tmp_path)
    (photo,) = list_photos(tmp_path.resolve())
    old = photo.notes(force=True)
    photo.sidecars.save(old.version, caption, keywords, True, {*(old.keywords or ())} - {*keywords})
    assert photo.notes(force=True)[1:] == (caption, keywords, True, None)
    assert "\n".join(entry.text for entry in read_sidecars(tmp_path)) == caption
