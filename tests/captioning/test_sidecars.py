import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from in_process import call

from zhcap.captioning.writers.sidecars import sidecar_paths, write_sidecar
from zhcap.records import Caption


@pytest.fixture
def caption(toy, toy_model):
    shutil.copy(toy / "images" / "000.png", "a.png")
    return lambda *flags, **how: call("caption", ".", "--model", toy_model, *flags, **how)


@pytest.fixture
def said(caption):
    record = json.loads(caption("--format=jsonl").stdout)
    return record["caption"], [keyword["word"] for keyword in record["keywords"]]


def exiftool(*arguments):
    if not shutil.which("exiftool") and not os.environ.get("CI"):
        pytest.skip("install exiftool (Debian: libimage-exiftool-perl)")
    return subprocess.check_output(["exiftool", *arguments], encoding="utf-8")


def tags(file):
    return json.loads(exiftool("-json", "-validate", "-XMP:all", file))[0]


def test_a_template_composes_plain_utf8(caption, said):
    sentence, words = said
    flags = "--template", "{{风格}}, {phrase}, {keywords}; {caption}"
    expected = f"{{风格}}, {sentence[:-1]}, {', '.join(words)}; {sentence}\n"
    assert caption(*flags).stdout == f"a.png\t{expected}"
    caption("--format=sidecar", *flags)
    assert Path("a.txt").read_bytes() == expected.encode()


@pytest.mark.parametrize(
    "template", ["{name}", "{}", "{caption.__class__}", "{caption:>999999999}", "{caption", " "]
)
def test_a_bad_template_stops_the_run_before_it_starts(template):
    done = call("caption", ".", "--format=sidecar", "--template", template, status=2)
    assert "use {caption}" in done.stderr


def test_a_persons_captions_stay_under_any_spelling(caption, said):
    for name in ("b.png", "c.png", "d.jpg", "d.png"):
        shutil.copy("a.png", name)
    theirs = ["a.txt", "b.TXT", "c.png.txt", "d.txt"]
    for name in theirs:
        Path(name).write_text("mine")
    assert "2 photos share a name" in caption("--format=sidecar").stderr
    write_sidecar(Path("a.txt"), Caption("a.png", "written during the run"), None, False)
    texts = {file.name: file.read_text("utf-8") for file in Path().glob("*.[tT]*")}
    ours = dict.fromkeys(["d.jpg.txt", "d.png.txt"], f"{said[0]}\n")
    assert texts == dict.fromkeys(theirs, "mine") | ours
    caption("--format=sidecar", "--overwrite")
    assert (Path("b.TXT").read_text("utf-8"), Path("d.txt").read_text()) == (f"{said[0]}\n", "mine")


def test_long_and_undecodable_names_get_their_own_sidecars(caption):
    stems = ["长" * 83, os.fsdecode("照片".encode("gbk"))]
    for stem in stems:
        shutil.copy("a.png", f"{stem}.png")
    Path("a.txt").mkdir()
    assert "cannot write a.txt" in caption("--format=sidecar", "--overwrite", status=1).stderr
    assert all(Path(f"{stem}.txt").is_file() for stem in stems)


names = st.lists(st.sampled_from(["a", "A", ".jpg", ".JPG", ".png", ".dat"]), max_size=3)


@given(st.sets(names.map(lambda parts: "a" + "".join(parts))), st.sampled_from([".txt", ".xmp"]))
def test_no_two_photos_share_a_sidecar(photos, suffix):
    assert len(set(sidecar_paths(map(Path, photos), suffix).values())) == len(photos)


def test_exiftool_reads_our_xmp_and_the_photo_is_untouched(caption, said):
    before = Path("a.png").read_bytes()
    caption("--format=xmp", "--template", '<b> & "{caption}"\x07')
    found = tags("a.png.xmp")
    assert (found["Description"], found["Subject"]) == (f'<b> & "{said[0]}"', said[1])
    assert found["Validate"] == "OK"
    assert Path("a.png").read_bytes() == before


def test_overwriting_xmp_keeps_ratings_and_a_persons_keywords(caption, said):
    exiftool("-XMP:Rating=4", "-XMP-dc:Subject=生日", "-XMP-dc:Description=mine", "-o", "a.xmp")
    before = Path("a.xmp").read_bytes()
    caption("--format=xmp")
    assert (Path("a.xmp").read_bytes(), Path("a.png.xmp").exists()) == (before, False)
    for _ in range(2):
        caption("--format=xmp", "--overwrite")
    found = tags("a.xmp")
    assert (found["Rating"], found["Description"], found["Validate"]) == (4, said[0], "OK")
    assert found["Subject"] == ["生日", *said[1]]


def test_xmp_that_is_a_raw_files_or_damaged_is_left(caption):
    Path("a.NEF").touch()
    for name in ("a.xmp", "a.png.xmp"):
        Path(name).write_text("<mine")
    assert "a.png.xmp: it is not XMP" in caption("--format=xmp", "--overwrite", status=1).stderr
    assert Path("a.png.xmp").read_text() == "<mine"
    os.remove("a.png.xmp")
    caption("--format=xmp")
    assert (Path("a.xmp").read_text(), Path("a.png.xmp").exists()) == ("<mine", True)
