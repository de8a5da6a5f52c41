import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from in_process import call

from zhcap.captioning.writers.sidecars import sidecar_paths, write_sidecar
from zhcap.common.files import atomic
from zhcap.records import Caption, Keyword

KEYWORD_TAGS = "Subject", "HierarchicalSubject", "TagsList"


@pytest.fixture
def caption(toy, toy_model):
    shutil.copy(toy / "images" / "000.png", "a.png")
    return lambda *flags, **how: call("caption", ".", "--model", toy_model, *flags, **how)


@pytest.fixture
def said(caption):
    record = json.loads(caption("--format=jsonl").stdout)
    return record["caption"], [k["word"] for k in record["keywords"] if k["probability"] > 0.5]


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
    for name in ("b.png", "c.png", "d.jpg", "d.png", "e.jpg", "e.png"):
        shutil.copy("a.png", name)
    theirs = ["a.txt", "b.TXT", "c.png.txt", "d.txt"]
    for name in theirs:
        Path(name).write_text("mine")
    assert "2 photos share a name" in caption("--format=sidecar").stderr
    write_sidecar(Path("a.txt"), Path("a.png"), Caption("a.png", "too late"), None, False)
    texts = {file.name: file.read_text("utf-8") for file in Path().glob("*.[tT]*")}
    ours = dict.fromkeys(["e.jpg.txt", "e.png.txt"], f"{said[0]}\n")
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


def test_xmp_adds_keywords_and_overwrites_only_the_chinese_and_default_descriptions(caption, said):
    texts = {"Description": "mine", "Description-zh-CN": "我的", "Description-de": "meins"}
    given = [f"-XMP-dc:{name}={text}" for name, text in texts.items()]
    exiftool("-XMP:Rating=4", "-XMP-dc:Subject=生日", *given, "-o", "a.xmp")
    caption("--format=xmp")
    kept = {"Rating": 4, "Validate": "OK"} | {tag: ["生日", *said[1]] for tag in KEYWORD_TAGS}
    assert tags("a.xmp").items() >= (kept | texts).items()
    for _ in range(2):
        caption("--format=xmp", "--overwrite")
    texts |= {"Description": said[0], "Description-zh-CN": said[0]}
    assert tags("a.xmp").items() >= (kept | texts).items()
    assert not Path("a.png.xmp").exists()


def test_a_second_run_brings_back_no_deleted_keyword(caption, said, toy_model):
    call("keywords", "a.png", "--model", toy_model, "--format=xmp")
    caption("--format=xmp")
    assert tags("a.png.xmp")["Description"] == said[0]
    exiftool("-overwrite_original", *(f"-{tag}-={said[1][0]}" for tag in KEYWORD_TAGS), "a.png.xmp")
    before = Path("a.png.xmp").read_bytes()
    caption("--format=xmp")
    assert Path("a.png.xmp").read_bytes() == before


def merged(*embedded, overwrite=False):
    """What Immich makes of a photo with these tags and our sidecar: a description and tags."""
    exiftool("-charset", "iptc=utf8", *embedded, "-o", "p.jpg", str(ROOT / "docs" / "cat.jpg"))
    result = Caption("p.jpg", "一只猫。", keywords=[Keyword("猫", 0.9)])
    write_sidecar(Path("p.jpg.xmp"), Path("p.jpg"), result, None, overwrite)
    photo, sidecar = json.loads(exiftool("-json", "p.jpg", "p.jpg.xmp"))
    seen = photo | sidecar
    return seen.get("ImageDescription") or seen["Description"], seen["TagsList"]


@pytest.mark.parametrize(
    "tag", ["XMP-dc:Description", "EXIF:ImageDescription", "IPTC:Caption-Abstract"]
)
@pytest.mark.parametrize(("overwrite", "expected"), [(False, "外婆的猫"), (True, "一只猫。")])
def test_a_description_inside_the_photo_stays_in_sight(tag, overwrite, expected):
    assert merged(f"-{tag}=外婆的猫", overwrite=overwrite)[0] == expected
    assert tags("p.jpg.xmp")["Description"] == expected


def test_a_cameras_own_description_does_not_hide_the_caption():
    assert merged("-EXIF:ImageDescription=OLYMPUS DIGITAL CAMERA   ")[0] == "一只猫。"


def test_keywords_inside_the_photo_stay_in_sight():
    given = "-HierarchicalSubject=家人|外婆", "-XMP-dc:Subject=外婆", "-IPTC:Keywords=春节"
    assert merged(*given)[1] == ["家人/外婆", "春节", "猫"]
    assert tags("p.jpg.xmp")["HierarchicalSubject"] == ["家人|外婆", "春节", "猫"]
    subject = ElementTree.parse("p.jpg.xmp").iterfind(".//{*}subject/{*}Seq/{*}li")  # PhotoPrism.
    assert [item.text for item in subject] == ["外婆", "春节", "猫"]


def test_a_rewritten_sidecar_keeps_its_mode_owner_and_link(caption, said):
    kept = Path("elsewhere/kept.txt")
    kept.parent.mkdir()
    kept.write_text("mine")
    kept.chmod(0o600)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), kept.stat().st_gid)
    os.chown(kept, *owner)
    Path("a.txt").symlink_to(kept)
    caption("--format=sidecar", "--overwrite")
    assert (Path("a.txt").is_symlink(), kept.read_text("utf-8")) == (True, f"{said[0]}\n")
    status = kept.stat()
    assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (0o600, *owner)


def test_the_next_run_removes_what_a_kill_left_but_not_another_runs_scratch(caption):
    writes = [atomic(Path(name)) for name in ("a.txt", "other.txt")]  # Never finished.
    ours, theirs = (write.__enter__() for write in writes)
    for scratch in (ours, theirs):
        scratch.touch()
    caption("--format=sidecar")
    assert (ours.exists(), theirs.exists()) == (False, True)


def test_xmp_that_is_a_raw_files_or_damaged_is_left(caption):
    Path("a.NEF").touch()
    for name in ("a.xmp", "a.png.xmp"):
        Path(name).write_text("<mine")
    assert "a.png.xmp: it is not XMP" in caption("--format=xmp", "--overwrite", status=1).stderr
    assert Path("a.png.xmp").read_text() == "<mine"
    os.remove("a.png.xmp")
    caption("--format=xmp")
    assert (Path("a.xmp").read_text(), Path("a.png.xmp").exists()) == ("<mine", True)
