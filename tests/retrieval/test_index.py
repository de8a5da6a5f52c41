"""Keeping an index in step with a folder."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from in_process import call
from PIL import Image

import zhcap
from zhcap.errors import DataError
from zhcap.retrieval import building, drives
from zhcap.retrieval.building import forget, update_index
from zhcap.retrieval.store import Content, File, Store, index_folder
from zhcap.retrieval.vectors import WIDTH, Vectors, best_rows, pack_vector

# Indexes in batches of two, and waits with the third photo written but not committed.
PAUSED_IN_A_WRITE = """
import zhcap
from zhcap.retrieval import describing, store

def put(self, *entry, put=store.Store.put):
    put(self, *entry)
    if self.count() == 3:
        input("paused\\n")

describing.BATCH_SIZE, store.Store.put = 2, put
zhcap.index_photos("many", "index")
"""


@pytest.fixture(scope="module")
def captioner():
    return zhcap.load("builtin")


@pytest.fixture
def album(photos, captioner):
    """Three photos, indexed in `index`."""
    Path("相册/old").mkdir(parents=True)
    for photo, name in zip(photos, ["a.jpg", "b b.jpg", "old/猫.JPG"], strict=False):
        shutil.copy(photo, Path("相册", name))
    assert update_index("相册", "index", lambda: captioner).added == 3
    return Path("相册").resolve()


def without_encoding(folder):
    return update_index(folder, "index", lambda: pytest.fail("a photo was encoded again"))


def stored(folder="index"):
    with closing(sqlite3.connect(Path(folder, "index.sqlite"))) as database:
        rows = database.execute("SELECT path, caption FROM photos").fetchall()
    return {Path(os.fsdecode(path)): caption for path, caption in rows}


def test_it_stores_what_captioning_says_and_writes_nothing_among_the_photos(album, captioner):
    assert len([path for path in album.rglob("*") if path.is_file()]) == 3
    index = zhcap.open_index("index")
    for record in captioner.caption(album):
        (hit,) = index.search(Path(record.image), top=1)
        assert (hit.image, hit.caption, hit.keywords) == (
            record.image,
            record.caption,
            record.keywords,
        )


def test_moved_copied_touched_and_deleted_photos_are_not_encoded_again(album):
    before = stored()
    assert without_encoding(album).unchanged == 3
    (album / "old/猫.JPG").rename(album / "cat.jpg")
    shutil.copy(album / "a.jpg", album / "copy.jpg")
    os.utime(album / "a.jpg", (0, 0))
    (album / "b b.jpg").unlink()
    update = without_encoding(album)
    assert (update.moved, update.added, update.unchanged, update.removed) == (1, 1, 1, 1)
    assert stored() == {
        album / "cat.jpg": before[album / "old/猫.JPG"],
        album / "a.jpg": before[album / "a.jpg"],
        album / "copy.jpg": before[album / "a.jpg"],
    }


def test_photos_that_swap_names_swap_entries(album):
    before, a, b = stored(), album / "a.jpg", album / "b b.jpg"
    a.rename("aside"), b.rename(a), Path("aside").rename(b)
    assert without_encoding(album).changed == 2
    assert (stored()[a], stored()[b]) == (before[b], before[a])


def test_a_change_of_letter_case_leaves_one_entry_where_case_is_ignored(album, monkeypatch):
    old, new = album / "a.jpg", album / "A.JPG"
    old.rename(new)
    listing = list(building.gather(album))
    monkeypatch.setattr(building, "gather", lambda _: listing)
    if not old.exists():
        old.hardlink_to(new)  # As on Windows and macOS: not listed, but it opens.
    assert without_encoding(album).photos == 3
    assert new in stored() and old not in stored()


def test_a_renamed_folder_takes_its_entries_along(album):
    renamed = album.rename(album.with_name("renamed"))
    assert without_encoding(renamed).moved == 3
    assert all(renamed in path.parents for path in stored())


def test_changed_and_spoilt_photos_lose_their_old_entries(album, photos, captioner):
    index = zhcap.open_index("index")
    assert index.search(album / "a.jpg")[0].score > 0.999
    shutil.copy(photos[5], album / "a.jpg")
    (album / "b b.jpg").write_bytes(photos[1].read_bytes()[:900])
    Image.new("RGB", (50, 50)).save(album / "blank.png")
    (album / "link.jpg").symlink_to("nowhere")
    update = update_index(album, "index", lambda: captioner)
    assert (update.changed, update.photos) == (1, 2)
    assert {Path(failure.image).name: failure.error for failure in update.failed} == {
        "b b.jpg": "the file is cut short",
        "blank.png": "the image is blank",
        "link.jpg": "there is no such file",
    }
    first, _ = index.search(photos[5])  # An index that was open sees the changes.
    assert first.image == str(album / "a.jpg") and first.score > 0.999


def test_folders_with_like_names_keep_their_own_entries(album):
    shutil.copytree(album, "相册2")
    assert without_encoding("相册2").photos == 6
    assert without_encoding(album).unreachable == 0
    assert forget(album, "index").removed == 3
    assert {path.relative_to(album.parent).parts[0] for path in stored()} == {"相册2"}


def test_an_absent_drive_or_folder_keeps_its_entries(album, monkeypatch):
    shutil.rmtree(album / "old")
    with monkeypatch.context() as unplugged:
        unplugged.setattr(os.path, "ismount", lambda path: False)
        unplugged.setattr(drives, "_listed_mount_points", set)
        assert without_encoding(album).unreachable == 1
    shutil.rmtree(album)
    with pytest.raises(DataError, match="no folder"):
        without_encoding(album)
    album.mkdir()
    with pytest.raises(DataError, match="no photos"):
        without_encoding(album)
    assert len(stored()) == 3
    assert "3 removed" in call("index", album, "--forget", "--index=index").stdout
    assert zhcap.open_index("index").search("猫") == []


def test_a_name_that_is_not_valid_text_still_opens(album):
    odd = album / os.fsdecode("旧.jpg".encode("gbk"))
    (album / "a.jpg").rename(odd)
    without_encoding(album)
    assert zhcap.open_index("index").search(odd)[0].image == str(odd)


def test_a_kill_loses_nothing_and_search_works_meanwhile(photos, captioner):
    Path("many").mkdir()
    for photo in photos[:5]:
        shutil.copy(photo, "many")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", PAUSED_IN_A_WRITE], **pipes) as process:
        assert process.stdout.readline()
        index = zhcap.open_index("index")
        assert len(index.search("飞机")) == 2
        process.kill()
    update = update_index("many", "index", lambda: captioner)
    assert (update.unchanged, update.added) == (2, 3)
    assert len(index.search("飞机")) == 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE about SET encoder = 'some/other-encoder'", "made by the encoder some/other"),
        ("PRAGMA user_version = 99", "newer zhcap"),
        ("PRAGMA application_id = 7", "another program"),
        (None, "damaged"),
    ],
)
def test_a_foreign_index_is_refused_and_left_alone(photos, change, message):
    Path("index").mkdir()
    file = Path("index/index.sqlite")
    if change:
        Store(Path("index"), create=True).close()
        with closing(sqlite3.connect(file, isolation_level=None)) as database:
            database.execute(change)
    else:
        file.write_text("my own notes " * 50)
    before = file.read_bytes()
    for use in (lambda: zhcap.open_index("index"), lambda: without_encoding(photos[0].parent)):
        with pytest.raises(DataError, match=message):
            use()
    assert file.read_bytes() == before


def test_a_second_writer_is_turned_away(photos):
    with FileLock("index/index.lock"), pytest.raises(DataError, match="another zhcap"):
        without_encoding(photos[0].parent)


def test_the_default_index_is_in_the_users_data_folder(monkeypatch):
    monkeypatch.delenv("ZHCAP_INDEX", raising=False)
    assert index_folder(None).is_absolute() and Path.cwd() not in index_folder(None).parents
    monkeypatch.setenv("ZHCAP_INDEX", "elsewhere")
    assert index_folder(None) == Path("elsewhere")


@given(st.lists(st.tuples(st.integers(0, 11), st.booleans()), max_size=25), st.integers(1, 15))
def test_the_scan_equals_brute_force_as_entries_come_and_go(tmp_path_factory, steps, count):
    random = np.random.default_rng(0)
    embeddings, hubness = random.normal(size=(13, WIDTH)), random.normal(0, 0.03, 12)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    exact = embeddings[:12] @ embeddings[12] - 0.8 * hubness
    vectors, present = Vectors(block=3), set()
    store = Store(tmp_path_factory.mktemp("scan"), create=True)
    with closing(store), store.transaction(writing=True):
        for number, add in steps:
            file = File(b"%d" % number, b"/", number, 0)
            if add:
                store.put(file, Content("", "[]", pack_vector(embeddings[number], hubness[number])))
            else:
                store.remove([file.path])
            present = present | {number} if add else present - {number}
            vectors.refresh(store)
        if not present:
            assert not len(vectors.ids)
            return
        scores = vectors.scores(embeddings[12].astype(np.float32), 0.8)
        rows = best_rows(scores, count)
        found = [entry.file.size for entry in store.entries(vectors.ids[rows].tolist())]
        scores = scores[rows]
    assert len(set(found)) == len(found) and set(found) <= present
    assert scores == pytest.approx(exact[found], abs=2e-3)
    assert scores == pytest.approx(sorted(exact[list(present)], reverse=True)[:count], abs=2e-3)


def test_another_model_writes_the_captions_again_once(album, toy_model):
    assert zhcap.index_photos(album, "index", model="builtin").unchanged == 3
    assert zhcap.index_photos(album, "index", model=toy_model).changed == 3
    assert stored() == {Path(r.image): r.caption for r in zhcap.load(toy_model).caption(album)}
    for model in (toy_model, None):
        assert zhcap.index_photos(album, "index", model=model).unchanged == 3


@pytest.mark.parametrize("has_identity", [True, False])
def test_a_drive_keeps_its_entries_while_another_or_none_is_in_its_place(
    photos, captioner, monkeypatch, has_identity
):
    """Folders stand in for the drives, and renaming for mounting."""
    socket = Path("media/usb").resolve()
    for name, photo in zip(["A/1", "A/2", "B/3", "media/4"], photos, strict=False):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(photo, f"{name}.jpg")
    monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_fsid=0xFACADE * has_identity))

    def update_with(drive):
        mounted = {os.fsencode(socket)} if drive else set()
        monkeypatch.setattr(drives, "_listed_mount_points", lambda: mounted)
        os.rename(drive, socket) if drive else socket.mkdir()
        update = update_index("media", "index", lambda: captioner)
        os.rename(socket, drive) if drive else socket.rmdir()
        return update.added, update.removed, update.unreachable

    assert update_with("A") == (3, 0, 0)
    assert update_with(None) == (0, 0, 2)
    assert update_with("B") == (1, 0, 2)
    assert update_with("B") == (0, 0, 2)
    os.remove("A/1.jpg")
    assert update_with("A") == (0, 1, 1)


def test_detailed_captions_are_written_once_and_then_stay(album, captioner):
    if not captioner.models[0].manifest.tagger:
        pytest.skip("needs a built-in model that copies keywords")
    assert "3 changed" in call("index", album, "--index=index", "--detailed").stdout
    assert stored() == {Path(r.image): r.caption for r in captioner.caption(album, detailed=True)}
    for detailed in (True, False):
        assert zhcap.index_photos(album, "index", detailed=detailed).unchanged == 3
