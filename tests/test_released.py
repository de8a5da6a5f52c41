"""What each release stored opens today. tools/keep_release_sample.py makes the samples."""

import hashlib
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from in_process import call
from safetensors.numpy import load_file

import zhcap
from zhcap.captioning.captioner import Captioner

PHOTO_TIME = 1_700_000_000


SAMPLES = sorted(ROOT.glob("tests/released/*.zip"))
since_0_2 = pytest.mark.parametrize("sample", SAMPLES[1:], indirect=True, ids=lambda p: p.stem)


@pytest.fixture(autouse=True, params=SAMPLES, ids=lambda path: path.stem)
def sample(request, empty_working_folder):
    shutil.unpack_archive(request.param)
    for photo in Path().glob("photos/*"):
        os.utime(photo, (PHOTO_TIME, PHOTO_TIME))


def remembered_sentences(model):
    return load_file(Path(model, "weights.safetensors"))["bridge.memory"].astype(np.float32)


def nearness(sentences):
    """Unlike the embeddings, this does not depend on which way each principal axis points."""
    return sentences @ sentences.T


def test_a_model_gives_the_same_caption():
    caption, score, *_ = json.loads(Path("cat.json").read_text())
    (cat,) = zhcap.load("model", precision="float32").caption(ROOT / "docs" / "cat.jpg")
    assert (cat.caption, cat.score) == (caption, pytest.approx(score, abs=0.02))


def test_a_stopped_run_goes_on_where_it_stopped():
    before = Path("stopped/curves.csv").read_text().splitlines()
    zhcap.train(out="stopped", resume=True)
    after = Path("stopped/curves.csv").read_text().splitlines()
    assert after[: len(before)] == before and after[-1].startswith("captioner,40,")
    whole, resumed = (nearness(remembered_sentences(run)) for run in ("model", "stopped"))
    np.testing.assert_allclose(resumed, whole, atol=0.1 * whole.max())


def test_fine_tuning_embeds_sentences_as_the_model_did():
    zhcap.train(sentences=["sentences.txt"], init="model", out="tuned")
    old, new = np.split(remembered_sentences("tuned"), 2)
    np.testing.assert_allclose(new, old, atol=0.1 * old.max())


@since_0_2
def test_a_model_tuned_from_the_builtin_one_gives_the_same_caption_and_keywords():
    caption, score, keywords = json.loads(Path("tuned-builtin.json").read_text())
    (cat,) = zhcap.load("tuned-builtin", precision="float32").caption(ROOT / "docs" / "cat.jpg")
    assert (cat.caption, cat.score) == (caption, pytest.approx(score, abs=0.02))
    keywords.pop("桌上", None)  # Nobody searches for that, so it is no longer shown.
    shown = {keyword.word: keyword.probability for keyword in cat.keywords[: len(keywords)]}
    assert shown == pytest.approx(keywords, abs=0.02)


@since_0_2
def test_an_index_is_searched_and_then_updated_without_encoding(monkeypatch):
    photos = Path("photos").resolve()
    with closing(sqlite3.connect("index/index.sqlite")) as database, database:
        rows = database.execute("SELECT path, caption FROM photos ORDER BY path").fetchall()
        for path, _ in rows:  # The sample was made in another folder.
            here = os.fsencode(photos / os.fsdecode(os.path.basename(path)))
            database.execute("UPDATE photos SET path = ? WHERE path = ?", (here, path))
    (hit,) = zhcap.open_index("index").search(photos / "00.jpg", top=1)
    assert (hit.image, hit.caption) == (str(photos / "00.jpg"), rows[0][1])
    monkeypatch.setattr(Captioner, "__init__", None)
    assert zhcap.index_photos("photos", "index").unchanged == len(rows) == 12
    (photos / "00.jpg").unlink()
    assert zhcap.index_photos("photos", "index").removed == 1
    assert len(zhcap.open_index("index").search("猫", top=20)) == 11


@since_0_2
@pytest.mark.parametrize(("output", "done"), [("finished.csv", 12), ("stopped.jsonl", 5)])
def test_a_folder_run_goes_on_from_its_journal(output, done):
    journal, before = Path(f".{output}.zhcap"), Path(output).read_bytes()
    header, entries = journal.read_bytes().split(b"\n", 1)
    header = json.loads(header)
    paths = ascii([("photos", os.path.realpath("photos"))])  # The sample's lay elsewhere.
    header["settings"]["paths"] = hashlib.sha256(paths.encode()).hexdigest()[:16]
    journal.write_bytes(json.dumps(header).encode() + b"\n" + entries)
    shutil.copy("photos/00.jpg", "photos/12.jpg")
    run = call(
        "caption", "photos", "--model", Path("model").resolve(), "--device=cpu", "-o", output
    )
    assert f"{done} done, {13 - done} to do" in run.stderr
    after = Path(output).read_bytes()
    assert after.startswith(before) and after.count(b"photos/") == 13
