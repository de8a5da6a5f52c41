import base64
import hashlib
import io
import json
import shutil
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from conftest import run

from zhcap.common.files import file_digest
from zhcap.common.hub import through_mirror
from zhcap.data.dataset import SPLITS, load_dataset, photo_files
from zhcap.data.fetch import fetch_dataset
from zhcap.data.recipes import DataRecipe, Download, known_recipes
from zhcap.errors import DataError, DownloadError


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def contents(dataset):
    return {e.file.read_bytes(): (e.captions, e.split) for e in dataset.examples}


@pytest.mark.parametrize("inside", ["", "flickr8kzhb.caption.txt"])
def test_flickr8k_keeps_its_published_splits(real_data, inside):
    dataset = load_dataset(real_data / "flickr8k-cn" / inside)
    assert [len(photo_files(dataset.split(name))) for name in SPLITS] == [6000, 1000, 1000]
    assert not dataset.seeded


def test_recipes_load_and_checksums_match_the_real_files(real_data):
    recipes = known_recipes()
    assert set(recipes) == {"flickr8k-cn", "flickr30k-cn", "coco-cn", "ai-challenger"}
    for source in recipes["flickr8k-cn"].sources[:-1]:
        assert source.checksum == f"sha256:{file_digest(real_data / 'flickr8k-cn' / source.file)}"


LAYOUTS = {
    "image folder": {
        "d/train/metadata.csv": "file_name,text\n1.jpg,狗",
        "d/train/1.jpg": "A",
        "d/validation/metadata.jsonl": '{"file_name": "1.jpg", "text": "猫"}',
        "d/validation/1.jpg": "B",
    },
    "COCO-CN": {
        "d/v/imageid.human-written-caption.txt": "a#0\t狗\nb#0\t猫",
        "d/v/imageid.human-written-tags.txt": "a 狗",
        "d/v/coco-cn_train.txt": "a",
        "d/v/coco-cn_val.txt": "b",
        "d/train2014/a.jpg": "A",
        "d/val2014/b.jpg": "B",
    },
    "Flickr30k-CN": {
        "d/t/seg.flickr30kzhbbosontrain.caption.txt": "1#zhb#0 狗:n",
        "d/i/1.jpg": "A",
        "d/v/seg.flickr30kzhbbosonval.caption.txt": "2#zhb#0 猫:n",
        "d/i/2.jpg": "B",
    },
    "AI Challenger": {
        "d/t/caption_train_annotations_20170902.json": json.dumps(
            [{"image_id": "a.jpg", "caption": ["狗", ""]}]
        ),
        "d/v/caption_validation_annotations_20170910.json": json.dumps(
            [{"image_id": "b.jpg", "caption": ["猫"]}]
        ),
        "d/t/i/a.jpg": "A",
        "d/v/i/b.jpg": "B",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    write(LAYOUTS[layout])
    assert contents(load_dataset("d")) == {b"A": (["狗"], "train"), b"B": (["猫"], "val")}


def test_muge():
    photo = bytes(range(256))
    write(
        {
            "d/train_imgs.tsv": b"7\t"
            + base64.urlsafe_b64encode(photo)
            + b"\n8\t"
            + base64.b64encode(photo[::-1]),
            "d/t.jsonl": '{"image_id": 7, "text": ["狗", "小狗"]}\n{"image_id": 8, "text": "猫"}',
        }
    )
    assert {k: v[0] for k, v in contents(load_dataset("d")).items()} == {
        photo: ["狗", "小狗"],
        photo[::-1]: ["猫"],
    }


def test_sidecars():
    write(
        {
            "d/a.jpg": "A",
            "d/a.TXT": "一只狗".encode("gbk"),
            "d/x/b.png": "B",
            "d/x/b.png.txt": "猫\n小猫\n",
        }
    )
    assert {k: v[0] for k, v in contents(load_dataset("d")).items()} == {
        b"A": ["一只狗"],
        b"B": ["猫", "小猫"],
    }


def test_seeded_splits_survive_new_photos_and_reordering():
    def splits(numbers):
        write({"c.csv": "image,caption\n" + "".join(f"{n}.jpg,狗\n{n}.jpg,猫\n" for n in numbers)})
        return {e.name: e.split for e in load_dataset("c.csv").examples}

    few, many = splits(range(200)), splits(reversed(range(1000)))
    assert few.items() <= many.items()
    assert all(70 < list(many.values()).count(name) < 130 for name in ("val", "test"))
    for count in range(1, 30):
        assert splits(range(count)).items() <= few.items()


def test_a_missing_photo_does_not_borrow_its_namesake():
    write({"c.csv": "image,caption\ncats/1.jpg,猫\ndogs/1.jpg,狗", "dogs/1.jpg": "A"})
    with pytest.raises(DataError, match=r"no photo was found for the captions of cats/1\.jpg"):
        photo_files(load_dataset("c.csv").examples)


def test_check_finds_every_fault(toy):
    shutil.copytree(toy, "d")
    assert json.loads(run("data", "check", "d", "--json").stdout)["splits"]["test"]["photos"] == 48
    Path("d/images/000.png").unlink()
    Path("d/images/001.png").write_bytes(b"")
    shutil.copy("d/images/002.png", "d/images/311.png")
    report = json.loads(run("data", "check", "d", "--json", status=1).stdout)
    assert report["missing_photos"] == ["images/000.png"]
    assert report["unreadable_photos"] == {"images/001.png": "the file is empty"}
    assert report["in_two_splits"] == [["images/002.png", "images/311.png"]]


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if site.ranges else 0
            site.starts.append(start)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(site.content) - start))
            self.end_headers()
            self.wfile.write(site.content[start : site.cut_at])

    with HTTPServer(("127.0.0.1", 0), Handler) as site:
        site.starts, site.cut_at, site.ranges = [], None, True
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()


def offer(server, content):
    server.content = content
    checksum = f"sha256:{hashlib.sha256(content).hexdigest()}"
    source = Download(
        file="a.bin", url=f"http://127.0.0.1:{server.server_port}/a", checksum=checksum, unpack=True
    )
    return DataRecipe(name="x", credit="", terms="", captions={}, sources=[source])


def zipped(name):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, "x" * 500)
    return stream.getvalue()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_goes_on_and_is_not_repeated(server, ranges):
    recipe = offer(server, zipped("images/a.jpg"))
    server.cut_at, server.ranges = 100, ranges
    with pytest.raises(DownloadError, match="run the command again"):
        fetch_dataset(recipe, Path("d"))
    assert not Path("d/a.bin").exists()
    server.cut_at = None
    assert fetch_dataset(recipe, Path("d")) == fetch_dataset(recipe, Path("d")) == []
    assert server.starts == [0, 100 * ranges]
    assert Path("d/images/a.jpg").read_text() == "x" * 500


def test_a_wrong_checksum_leaves_nothing(server):
    recipe = offer(server, zipped("a"))
    server.content = zipped("b")
    with pytest.raises(DownloadError, match="checksum"):
        fetch_dataset(recipe, Path("d"))
    assert not any(Path("d").iterdir())


def test_unpacking_stays_inside_the_folder(server):
    with pytest.raises(DownloadError, match="outside"):
        fetch_dataset(offer(server, zipped("../out.txt")), Path("d"))
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, ".."
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("link/out.txt"))
    fetch_dataset(offer(server, stream.getvalue()), Path("e"))
    assert Path("e/link/out.txt").exists()
    assert not Path("out.txt").exists()


def test_fetch_says_what_to_get_by_hand():
    assert (
        "ai_challenger_caption_train_20170902: ask"
        in run("data", "fetch", "ai-challenger", status=1).stderr
    )


def test_a_second_caption_file_is_never_chosen_silently():
    write(
        {
            "d/表格.csv": "图片,描述\na.jpg,狗",
            "d/tags.csv": "图片,标签\na.jpg,动物",
            "d/readme.txt": "说明",
            "d/a.jpg": "A",
        }
    )
    assert load_dataset("d").examples[0].captions == ["狗"]
    write({"d/captions.jsonl": '{"image": "a.jpg", "caption": "猫"}'})
    with pytest.raises(DataError, match="several caption files"):
        load_dataset("d")


@pytest.mark.parametrize("namesake", ["2024/2.jpg", "2.jpg", "old/2024/2.jpg"])
def test_a_caption_never_meets_another_folders_photo(namesake):
    captions = "image,caption\n2023/1.jpg,狗\n2023/2.jpg,猫"
    write({"d/c.csv": captions, "d/2023/1.jpg": "A", f"d/{namesake}": "B"})
    assert [bool(example.file) for example in load_dataset("d").examples] == [True, False]


@pytest.mark.parametrize("name", ["1", "2023/1.JPG", "../2023/1.jpg", r"D:\照片\x\2023\1.jpg"])
def test_folders_that_only_one_side_gives_do_not_matter(name):
    write({"d/c.csv": f"image,caption\n{name},狗", "d/x/2023/1.jpg": "A"})
    assert list(contents(load_dataset("d"))) == [b"A"]


def test_two_folders_do_not_share_one_bare_photo():
    write({"d/c.csv": "image,caption\ncats/1.jpg,猫\ndogs/1.jpg,狗", "d/1.jpg": "A"})
    assert [example.file for example in load_dataset("d").examples] == [None, None]


def test_the_plain_sidecar_of_a_photo_with_no_namesake_comes_first():
    write({"d/a.jpg": "A", "d/a.txt": "手写", "d/a.jpg.txt": "机器"})
    assert load_dataset("d").examples[0].captions == ["手写"]


def test_a_link_to_the_hub_goes_to_its_mirror(server, monkeypatch):
    recipe = offer(server, zipped("a.txt"))
    recipe.sources[0].url = known_recipes()["coco-cn"].sources[0].url
    monkeypatch.setenv("HF_ENDPOINT", mirror := f"http://127.0.0.1:{server.server_port}/")
    assert through_mirror(recipe.sources[0].url).startswith(f"{mirror}datasets/AIMClab-RUC/")
    fetch_dataset(recipe, Path("d"))
    assert (server.starts, Path("d/a.txt").exists()) == ([0], True)
