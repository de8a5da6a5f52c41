"""The first run, against a local mirror and with empty caches."""

import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from conftest import ROOT, run
from huggingface_hub import constants, hf_hub_url, scan_cache_dir
from hypothesis import given
from hypothesis import strategies as st
from in_process import call
from mirror import COMMIT, serve_mirror

import zhcap
from zhcap.common import hub, progress
from zhcap.common.ranges import ByteRange
from zhcap.encoders.text_tower import TextTower
from zhcap.errors import DownloadError
from zhcap.pretrained import Checkpoint, Part
from zhcap.specs import INCEPTION, EncoderSpec

CAT = ROOT / "docs" / "cat.jpg"
SPEC = EncoderSpec("maker/towers", COMMIT, "transformers", 8)
TENSORS = {
    name: np.random.default_rng(rows).random((rows, 250), np.float32)
    for name, rows in {"a.text": 300, "b.image": 100, "c.image": 101, "d.head": 10}.items()
}
FILE = safetensors.numpy.save(TENSORS)
HEADER = len(FILE) - 511_000
ENDS = {"header": HEADER, "text": HEADER + 300_000, "image": HEADER + 501_000, "head": len(FILE)}
WEIGHTS = Checkpoint(
    SPEC,
    {
        name: Part(end, hashlib.sha256(FILE[start:end]).hexdigest())
        for start, (name, end) in zip([0, *ENDS.values()], ENDS.items(), strict=False)
    },
)


@pytest.fixture
def mirror(monkeypatch):
    with serve_mirror({"model.safetensors": FILE, "config.json": b"{}"}) as mirror:
        monkeypatch.setenv("HF_ENDPOINT", mirror.url)
        monkeypatch.setenv("ZHCAP_CACHE", "cache")
        # The hub's client read its settings when it was imported.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, mirror.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", mirror.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("hub").resolve()))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
        assert hf_hub_url("a/b", "c").startswith(mirror.url)
        yield mirror


def on_disk():
    return {file.name: size for file in Path("cache").rglob("*.*") if (size := file.stat().st_size)}


def borrow_image():
    with WEIGHTS.borrow("image", ["head"]) as tensors:
        assert sorted(tensors) == ["b.image", "c.image", "d.head"]
        assert all(np.array_equal(tensors[name], TENSORS[name]) for name in tensors)


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_one_tower_is_fetched_and_only_its_head_is_kept(mirror, honours_ranges):
    mirror.honours_ranges = honours_ranges
    borrow_image()
    assert on_disk() == {"header.bin": HEADER, "head.bin": 10_000}
    assert mirror.sent == (HEADER + 211_000 if honours_ranges else len(FILE))
    mirror.files.clear()
    assert np.array_equal(WEIGHTS.tensors("head")["d.head"], TENSORS["d.head"])


def test_a_part_that_torch_reads_stays_and_processes_share_one_download(mirror):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(WEIGHTS.tensors, ["image"] * 3))
    borrow_image()
    assert on_disk()["image.bin"] == 201_000
    assert mirror.sent == HEADER + 211_000


def test_a_whole_file_in_the_hubs_cache_is_used_as_it_is(mirror):
    whole = hub.cached_path(SPEC.source, "model.safetensors", COMMIT)
    whole.parent.mkdir(parents=True)
    whole.write_bytes(FILE)
    borrow_image()
    assert (mirror.paths, on_disk(), whole.read_bytes()) == ([], {}, FILE)
    whole.write_bytes(FILE[:-5])
    borrow_image()
    assert mirror.paths


def test_ctrl_c_loses_nothing_while_downloading_or_preparing(mirror, monkeypatch):
    def interrupt(_):
        if on_disk().get("image.download"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(progress, "bar", lambda *_: nullcontext(interrupt))
        borrow_image()
    left, mirror.sent = HEADER + 211_000 - sum(on_disk().values()), 0
    assert 0 < left < 211_000
    with pytest.raises(KeyboardInterrupt), WEIGHTS.borrow("image", ["head"]):
        raise KeyboardInterrupt
    borrow_image()
    assert (mirror.sent, sorted(on_disk())) == (left, ["head.bin", "header.bin"])


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_lost_connection_names_the_mirror_and_the_next_run_goes_on(mirror, honours_ranges):
    mirror.allowance = 100_000
    with pytest.raises(DownloadError, match=r"HF_ENDPOINT \(127.0.0.1:\d+\).*goes on") as failure:
        borrow_image()
    assert "set HF_ENDPOINT" not in str(failure.value)
    mirror.allowance, mirror.honours_ranges = float("inf"), honours_ranges
    borrow_image()
    assert not honours_ranges or mirror.sent == HEADER + 211_000


def test_any_ranges_arrive_whole_from_any_state(mirror):
    @given(
        st.lists(st.integers(0, len(FILE)), min_size=2, max_size=5, unique=True).map(sorted),
        st.lists(st.sampled_from(["skip", "new", "begun", "wrong", "long"]), min_size=4),
        st.sampled_from([(True, None), (True, 90_000), (False, None)]),
    )
    def check(cuts, states, manner):
        mirror.honours_ranges, mirror.longest_answer = manner
        ranges = []
        for start, end, state in zip(cuts, cuts[1:], states, strict=False):
            content, target = FILE[start:end], Path(f"{len(ranges)}.part")
            left = {"begun": content[: len(content) // 2], "wrong": b"<", "long": content + b"!"}
            target.write_bytes(left.get(state, b""))
            if state != "skip":
                ranges.append(ByteRange(start, end, hashlib.sha256(content).hexdigest(), target))
        hub.fetch_ranges(SPEC.source, "model.safetensors", COMMIT, len(FILE), ranges)
        assert all(each.target.read_bytes() == FILE[each.start : each.end] for each in ranges)

    check()


@pytest.mark.parametrize(
    ("content", "shift", "message"),
    [
        (FILE[:-50_000] + bytes(50_000), 0, "does not match its checksum"),
        (b"<html>Please log in</html>", 0, "has 26 bytes"),
        (FILE, 1, "another part of the file"),
        (None, 0, "404"),
    ],
    ids=["altered", "login page", "wrong range", "absent"],
)
def test_a_wrong_answer_is_refused_and_not_kept(mirror, content, shift, message):
    mirror.files["model.safetensors"], mirror.shift = content, shift
    with pytest.raises(DownloadError, match=message):
        borrow_image()
    assert sum(on_disk().values()) <= HEADER
    mirror.files["model.safetensors"], mirror.shift = FILE, 0
    borrow_image()


def test_a_damaged_part_is_fetched_again(mirror):
    borrow_image()
    (head,) = Path("cache").rglob("head.bin")
    for damaged, mend in ((bytes(99), lambda: None), (bytes(10_000), WEIGHTS.repair)):
        head.write_bytes(damaged)
        mend()
        assert np.array_equal(WEIGHTS.tensors("head")["d.head"], TENSORS["d.head"])


def test_any_other_model_resumes_through_a_mirror_and_then_opens_offline(mirror, monkeypatch):
    mirror.allowance = 100_000
    with pytest.raises(DownloadError, match="goes on"):
        hub.fetch(SPEC.source, ["*"])
    mirror.allowance = float("inf")
    folder = hub.fetch(SPEC.source, ["*"])
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == mirror.files
    assert mirror.sent == len(FILE) + 2
    assert not [path for path in mirror.paths if "xet" in path]
    assert not list(Path("hub").rglob("*.incomplete"))
    assert scan_cache_dir("hub").size_on_disk == len(FILE) + 2

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    mirror.paths.clear()
    assert hub.fetch(SPEC.source, ["*"]) == folder
    shutil.rmtree("hub")
    for fetch in (borrow_image, lambda: hub.fetch(SPEC.source, ["*"])):
        with pytest.raises(DownloadError, match=r"HF_HUB_OFFLINE.*zhcap prepare"):
            fetch()
    assert not mirror.paths


@pytest.fixture
def inception_file():
    return hub.fetch(INCEPTION.source, ["*.safetensors"], INCEPTION.revision) / "model.safetensors"


def test_a_prepared_cache_works_offline_on_another_machine(toy_model, inception_file, mirror):
    mirror.files["model.safetensors"] = inception_file.read_bytes()
    assert "cache" in call("prepare", "--model", toy_model, "--no-search").stdout
    assert sum(on_disk().values()) < mirror.sent / 3
    assert len({file.stat().st_mode for file in Path("cache").glob("*/*/*")}) == 1
    shutil.move("cache", "carried")
    elsewhere = {"ZHCAP_CACHE": "carried", "HF_HOME": "empty", "HF_HUB_OFFLINE": "1"}
    done = run("caption", CAT, "--model", toy_model, "--format=jsonl", **elsewhere)
    assert json.loads(done.stdout)["caption"]


def test_indexing_gets_the_text_tower_but_does_not_need_it(monkeypatch):
    def offline(_):
        raise DownloadError("no network")

    monkeypatch.setattr(TextTower, "prepare", offline)
    Path("album").mkdir()
    shutil.copy(CAT, "album")
    notes = call("index", "album", "--index=index").stderr
    assert "first search needs a download: no network" in notes
    assert zhcap.open_index("index").search(CAT)
