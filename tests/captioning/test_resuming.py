import io
import json
import os
import resource
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from conftest import command
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import call

from zhcap.captioning.captioner import Captioner
from zhcap.captioning.writers.formats import SUBMISSIONS, WRITERS
from zhcap.captioning.writers.resumable import ResumableOutput
from zhcap.errors import ZhcapError
from zhcap.records import Caption, Keyword


@pytest.fixture
def caption(toy, toy_model):
    Path("照片").mkdir()
    for name, photo in zip("bd", sorted((toy / "images").iterdir()), strict=False):
        shutil.copy(photo, f"照片/{name}.png")
    return lambda *flags, **how: call("caption", "照片", "--model", toy_model, *flags, **how)


@pytest.fixture
def described(monkeypatch):
    names, stream = [], Captioner.stream

    def noting(self, photos, *arguments):
        names.extend(Path(photo.name).name for photo in photos)
        return stream(self, photos, *arguments)

    monkeypatch.setattr(Captioner, "stream", noting)
    return names


def test_a_killed_run_goes_on_where_it_stopped(toy, toy_model, described):
    photos = sorted((toy / "images").iterdir())[:18]
    os.mkfifo("slow.png")  # The run waits here, after its first batch.
    arguments = ["caption", *photos[:17], "slow.png", "--model", toy_model, "--format=jsonl"]
    output, deadline = Path("out.jsonl"), time.monotonic() + 120
    with subprocess.Popen(command(*arguments, "-o", output, "--overwrite")) as first:
        try:
            while not (output.exists() and output.read_bytes().count(b"\n") == 16):
                assert first.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            assert "another run is writing" in call(*arguments, "-o", output, status=1).stderr
        finally:
            first.kill()
    output.write_bytes(output.read_bytes() + b'{"image": "half a rec')
    os.remove("slow.png")
    shutil.copy(photos[17], "slow.png")
    call(*arguments, "-o", output, "--overwrite")
    assert described == [photos[16].name, "slow.png"]
    assert output.read_text("utf-8") == call(*arguments).stdout


def test_a_later_run_does_only_new_changed_and_failed_photos(caption, toy, described):
    shutil.copy("照片/b.png", "照片/gone.png")
    Path("照片/c.png").touch()
    caption("-o", "out.jsonl", status=1)
    os.rename("照片/gone.png", "照片/a.png")
    for name in "cd":
        shutil.copy(toy / "images" / "009.png", f"照片/{name}.png")
    described.clear()
    caption("-o", "out.jsonl")
    caption("-o", "out.jsonl")
    assert described == ["a.png", "c.png", "d.png"]
    *present, gone = Path("out.jsonl").read_text("utf-8").splitlines()
    assert present == caption("--format=jsonl").stdout.splitlines()
    assert json.loads(gone)["image"] == "照片/gone.png"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--traditional"], "traditional"),
        (["--beam-size=1", "--top=2"], "beam-size, top"),
        (["--format=csv"], "format"),
        (["--shard=0/2"], "the shard's photos"),
        (["照片/b.png"], "paths"),
        (["--model=builtin"], "model"),
    ],
)
def test_a_run_with_other_settings_is_refused(caption, flags, cause):
    caption("-o", "out.jsonl")
    before = Path("out.jsonl").read_bytes()
    assert f"differs in: {cause}" in caption("-o", "out.jsonl", *flags, status=1).stderr
    assert Path("out.jsonl").read_bytes() == before


def test_a_persons_file_or_edit_is_replaced_only_on_request(caption, described):
    caption("-o", "out.jsonl")
    output = Path("out.jsonl")
    ours = output.read_bytes()
    for theirs in (
        b"mine",
        ours + b"mine",
        ours.replace("。".encode(), b"!"),
        ours.split(b"\n")[1],
    ):
        output.write_bytes(theirs)
        assert "has been changed" in caption("-o", output, status=1).stderr
        assert output.read_bytes() == theirs
    caption("-o", output, "--overwrite")
    assert output.read_bytes() == ours
    shutil.copy(output, "copy.jsonl")
    assert "already exists" in caption("-o", "copy.jsonl", status=1).stderr
    assert "is a photo" in caption("-o", "照片/b.png", "--overwrite", status=2).stderr
    output.unlink()
    caption("-o", output)
    assert described == ["b.png", "d.png"] * 3


def test_clashing_ids_are_found_before_the_work(caption, described):
    shutil.copy("照片/b.png", "照片/b.jpg")
    assert "would share the id" in caption("--format=aic", "-o", "out.json", status=1).stderr
    assert not described


def test_a_newer_journal_is_refused(caption):
    Path(".out.csv.zhcap").write_text('{"format": 99}\n')
    assert "newer zhcap" in caption("-o", "out.csv", status=1).stderr


class Killed(Exception):
    pass


@pytest.mark.parametrize("kind", WRITERS)
@settings(max_examples=8)
@given(
    failing=st.sets(st.integers(0, 49), max_size=4),
    kills=st.lists(st.tuples(st.integers(0, 49), st.floats(0, 1)), min_size=1, max_size=3),
)
def test_any_kills_leave_the_file_of_an_unbroken_run(tmp_path_factory, kind, failing, kills):
    output = tmp_path_factory.mktemp("run") / "out"
    records = {
        name: Caption(name, error="the file is empty")
        if number in failing
        else Caption(name, f"{number}只狗。", -1.5, 0.25, [Keyword("狗", 0.5)])
        for number in range(50)
        for name in [f'={number},"照\n片.jpg']
    }

    def attempt(limit):
        photos = dict.fromkeys(records, Path(__file__))
        run = ResumableOutput(output, WRITERS[kind], kind not in SUBMISSIONS, photos, {}, False)
        left = [record for name, record in records.items() if name not in run.done]

        def results():
            yield from left[:limit]
            if limit is not None:
                raise Killed

        with suppress(Killed):
            run.write(results(), list(records))
        return run.done

    for limit, share in kills:
        attempt(limit)
        if output.exists():
            os.truncate(output, int(share * output.stat().st_size))
    synced = list(records.values())[: kills[0][0] // 16 * 16]
    assert attempt(None) >= {record.image for record in synced if not record.error}
    with io.TextIOWrapper(expected := io.BytesIO(), "utf-8", newline="") as stream:
        WRITERS[kind](records.values(), stream)
        stream.flush()
        assert output.read_bytes() == expected.getvalue()
    output.write_bytes(b"mine")
    with pytest.raises(ZhcapError, match="has been changed"):
        attempt(None)


def test_a_photo_that_moves_or_is_named_twice_has_one_record_in_a_submission(caption):
    caption("./照片/b.png", "照片/d.png", "-o", "c.json")
    before = json.loads(Path("c.json").read_bytes())
    assert [record["image_id"] for record in before] == ["b.png", "d.png"]
    caption("-o", "d.json")
    Path("照片/sub").mkdir()
    os.rename("照片/b.png", "照片/sub/b.png")
    caption("-o", "d.json")
    assert json.loads(Path("d.json").read_bytes()) == before[::-1]


def test_a_failed_photo_has_an_empty_caption_in_an_ai_challenger_submission(caption):
    Path("照片/c.png").touch()
    for _ in range(2):
        caption("--format=aic", "-o", "c.json", status=1)
        records = json.loads(Path("c.json").read_bytes())
        assert {r["image_id"]: bool(r["caption"]) for r in records} == {
            "b": True,
            "c": False,
            "d": True,
        }


def update(kind, count, stop=None, overwrite=False):
    """Bring the file `out` up to date with so many photos."""
    photos = {f"{number}.jpg": Path(__file__) for number in range(count)}
    run = ResumableOutput(
        Path("out"), WRITERS[kind], kind not in SUBMISSIONS, photos, {}, overwrite
    )

    def results():
        for name in (name for name in photos if name not in run.done):
            if name == stop:
                raise Killed
            yield Caption(name, "一只狗。")

    run.write(results(), list(photos))
    return len(run.done)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_finished_file_stays_until_its_successor_is_whole(kind, overwrite):
    update(kind, 3)
    before = Path("out").read_bytes()
    with pytest.raises(Killed):
        update(kind, 40, stop="30.jpg", overwrite=overwrite)
    assert Path("out").read_bytes() == before
    assert update(kind, 40, overwrite=overwrite) >= 16
    assert b"39" in Path("out").read_bytes()


@pytest.mark.parametrize("kind", WRITERS)
def test_a_full_disk_costs_no_finished_file(kind):
    update(kind, 3)
    before, limits = Path("out").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        update(kind, 3)
        with pytest.raises(OSError, match="too large"):
            update(kind, 4)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (Path("out").read_bytes(), update(kind, 4)) == (before, 3)


def test_a_private_output_and_journal_stay_private():
    Path("out").touch(0o600)
    update("csv", 3, overwrite=True)
    update("csv", 4)
    assert {Path(name).stat().st_mode & 0o777 for name in ("out", ".out.zhcap")} == {0o600}
