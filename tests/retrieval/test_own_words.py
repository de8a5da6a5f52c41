"""Finding photos by their names, notes, dates and writing."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from conftest import ROOT
from in_process import call
from PIL import ExifTags, Image
from signs import shop_sign

import zhcap
from zhcap.captioning.captioner import Captioner
from zhcap.errors import UsageError
from zhcap.records import Match
from zhcap.retrieval.building import forget
from zhcap.retrieval.changes import stat_file
from zhcap.retrieval.notes import Sidecars


@pytest.fixture(scope="module")
def made(photos, tmp_path_factory):
    """A pavilion, a flower, a woman, a cat and a sign."""
    folder = tmp_path_factory.mktemp("made")
    album = folder / "相册"
    (album / "奶奶八十大寿").mkdir(parents=True)
    exif = Image.Exif()
    exif[ExifTags.Base.XPKeywords] = "暑假;小明".encode("utf-16-le")
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2021:10:03 10:15:00"
    with Image.open(photos[0]) as pavilion:
        pavilion.save(album / "pavilion.jpg", exif=exif)
    shutil.copy(photos[1], album / "奶奶八十大寿" / "flower.jpg")
    shutil.copy(photos[2], album / "IMG_20190501_080000.jpg")
    shutil.copy(ROOT / "docs" / "cat.jpg", album)
    (album / "cat.TXT").write_bytes("咪咪刚到家的那天\r\n".encode("gbk"))
    shop_sign().save(album / "sign.png")
    assert zhcap.index_photos(album, folder / "index").read == 1
    return folder


@pytest.fixture(scope="module")
def index(made):
    return zhcap.open_index(made / "index")


@pytest.fixture
def album(made, monkeypatch):
    """A copy, with its index. No photo may be encoded again."""
    shutil.copytree(made, ".", dirs_exist_ok=True)
    monkeypatch.setattr(Captioner, "__init__", None)
    zhcap.index_photos("相册", "index")
    forget(made / "相册", "index")
    return Path("相册").resolve()


def names(hits):
    return [Path(hit.image).stem for hit in hits]


def found(query, **filters):
    return zhcap.open_index("index").search(query, **filters)


@pytest.mark.parametrize(
    ("query", "name", "match"),
    [
        ("奶奶八十大壽", "flower", ("folder", "奶奶八十大寿")),
        ("大寿", "flower", ("folder", "奶奶八十大寿")),
        ("小明", "pavilion", ("note", "小明")),
        ("咪咪", "cat", ("note", "咪咪刚到家的那天")),
        ("20190501", "IMG_20190501_080000", ("file", "IMG_20190501_080000")),
        ("13800138000", "sign", ("text", "订餐电话13800138000")),
    ],
)
def test_words_find_their_photo_and_say_why(index, query, name, match):
    first, second = index.search(query, 2)
    assert (Path(first.image).stem, first.close, first.matches) == (name, True, [Match(*match)])
    assert not second.matches


def test_nonsense_matches_nothing(index):
    assert not index.matches_well(index.search("asdfghjkl"))


def test_dates(index):
    (hit,) = index.search("2021年10月")
    assert (Path(hit.image).stem, hit.taken, hit.close) == ("pavilion", "2021-10-03", True)
    assert names(index.search("", taken="..2021")) == ["pavilion", "IMG_20190501_080000"]
    assert names(index.search("2022年以前的女人"))[0] == "IMG_20190501_080000"
    assert index.search("2021年9月的猫") == []


def test_folders(index, made):
    for folder in ("奶奶八十大寿", "相册/奶奶八十大寿/", made / "相册" / "奶奶八十大寿"):
        assert names(index.search("猫", folder=folder)) == ["flower"]
    assert names(index.search(made / "相册" / "cat.jpg", folder="奶奶八十大寿")) == ["flower"]
    for folder in ("奶奶", "%", "\0", "\ud800"):
        with pytest.raises(UsageError, match="folder"):
            index.search("猫", folder=folder)


def test_things_that_must_be_absent(index):
    others = names(index.search("不是猫"))
    assert "cat" not in others and len(others) >= 3
    assert "cat" not in names(index.search("动物", without=["cats"]))
    flower, *rest = names(index.search("没有女人的花"))
    assert flower == "flower" and "IMG_20190501_080000" not in rest
    with pytest.raises(UsageError, match="at most 8"):
        index.search("花", without="猫,狗,马,牛,羊,鸡,鸭,鹅,鱼")


def test_the_command(made):
    option = f"--index={made / 'index'}"
    assert call("search", "大寿", "--top=1", option).stdout.endswith(" [folder: 奶奶八十大寿]\n")
    filters = "--taken=2022..", "--folder=相册", "--without=猫"
    hits = json.loads(call("search", "兰州", "--json", *filters, option).stdout)
    assert hits[0]["text"][0] == "兰州拉面" and len(hits) == 2
    assert "no date" in call("search", "--taken=soon", option, status=2).stderr


def test_notes_and_names_follow_their_files(album):
    (album / "奶奶八十大寿").rename(album / "没有猫的2008年")
    (album / "cat.TXT").write_text("年糕", "utf-16")
    (album / "sign.xmp").write_text("not XMP")
    assert "sign.xmp will not be searched" in call("index", album, "--index=index").stderr
    assert not any(hit.matches for query in ("大寿", "咪咪") for hit in found(query))
    assert found("年糕")[0].matches == [Match("note", "年糕")]
    assert names(found("2008年")) == names(found("没有猫的2008年")) == ["flower"]


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
def test_what_another_program_wrote_is_found(album):
    photo = album / "pavilion.jpg"
    inside = "-XMP:Title=甲", "-IPTC:Keywords=乙", "-EXIF:UserComment=丙丙", "-XPComment=丁"
    beside = "-HierarchicalSubject=戊|己", "-PersonInImage=庚", "-DateTimeOriginal=2001:02:03 04:05"
    charset = "-charset", "iptc=utf8"
    subprocess.run(
        [
            "exiftool",
            "-q",
            *charset,
            *inside,
            photo,
            "-execute",
            "-q",
            *beside,
            "-o",
            f"{photo}.xmp",
        ],
        check=True,
    )
    notes = Sidecars().read(stat_file(photo))
    assert set(json.loads(notes.notes)) == {*"甲 乙 丙丙 丁 戊 己 庚 暑假 小明".split()}
    assert notes.taken == 20010203


def test_a_folder_reached_by_a_second_path_appears_once(album):
    Path("links").mkdir()
    Path("links/again").symlink_to(album)
    assert zhcap.index_photos("links", "index").photos == 5
    assert all(album in Path(hit.image).parents for hit in found("猫"))


def test_the_real_path_replaces_one_through_a_link(album):
    Path("links").mkdir()
    Path("links/again").symlink_to(album.rename("real").resolve())
    assert zhcap.index_photos("links", "index").moved == 5
    assert zhcap.index_photos("real", "index").photos == 5
    assert all("real" in Path(hit.image).parts for hit in found("猫"))


def test_an_index_of_the_first_version_gains_what_it_lacks(album):
    old = "id, path, drive, size, modified, digest, caption, keywords, vector"
    with closing(sqlite3.connect("index/index.sqlite")) as database:
        columns = [row[1] for row in database.execute("PRAGMA table_info(photos)")]
        drops = "".join(f"ALTER TABLE photos DROP {c};" for c in columns[len(old.split()) :])
        database.executescript(
            "DROP TRIGGER remove_words; DROP TABLE words; DROP INDEX by_time;"
            f"{drops} PRAGMA user_version = 1"
        )
    os.chmod("index/index.sqlite", 0o644)
    index = zhcap.open_index("index")
    assert names(index.search("猫"))[0] == "cat" and "cat" not in names(index.search("不是猫"))
    update = zhcap.index_photos(album, "index")
    assert (update.unchanged, update.read) == (5, 1)
    for query, name in ("大寿", "flower"), ("订餐", "sign"), ("2021年10月", "pavilion"):
        assert names(index.search(query))[0] == name
    assert {file.stat().st_mode & 0o77 for file in Path("index").glob("*.sqlite*")} == {0}
    assert zhcap.index_photos(album, "index", ocr=True).read == 4


def test_the_index_is_private_and_forgets_for_good(made, album):
    assert (made / "index").stat().st_mode & 0o77 == 0
    assert (made / "index" / "index.sqlite").stat().st_mode & 0o77 == 0
    assert b"13800138000" in Path("index/index.sqlite").read_bytes()
    (album / "sign.png").unlink()
    zhcap.index_photos(album, "index")
    assert not any(b"13800138000" in file.read_bytes() for file in Path("index").iterdir())
