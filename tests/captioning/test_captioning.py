import csv
import hashlib
import json
import shutil
from pathlib import Path

import pytest
from conftest import run
from PIL import Image
from pycocotools.coco import COCO

import zhcap
from zhcap.captioning import writers
from zhcap.errors import ModelError, UsageError, ZhcapError
from zhcap.records import Caption


@pytest.fixture
def folder(toy):
    Path("照片/子 目录").mkdir(parents=True)
    for number, name in enumerate(["b.png", "=a.PNG", "b.jpg", "子 目录/c.dat", ".hidden.png"]):
        shutil.copy(toy / "images" / f"{number:03}.png", Path("照片", name))
    Path("照片/film.mp4").write_bytes(b"video")
    return Path("照片")


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_folder_goes_on_past_bad_files(folder, toy_model):
    (folder / "cut.png").write_bytes((folder / "b.png").read_bytes()[:300])
    Image.new("RGB", (50, 50), "grey").save(folder / "flat.jpg")
    done = run(
        "caption", folder, "absent.jpg", "--format=jsonl", status=1, ZHCAP_MODEL=str(toy_model)
    )
    found = {Path(record["image"]).name: record for record in records(done)}
    assert list(found) == ["=a.PNG", "b.jpg", "b.png", "cut.png", "flat.jpg", "c.dat", "absent.jpg"]
    assert found["cut.png"] == {"image": "照片/cut.png", "error": "the file is cut short"}
    assert found["flat.jpg"]["error"] == "the image is blank"
    assert list(found["b.png"]) == ["image", "caption", "score", "confidence", "keywords"]
    assert str(toy_model) in done.stderr


def test_shards_caption_every_photo_exactly_once(folder, toy_model):
    def part(*flags):
        return run(
            "caption", folder, "--model", toy_model, "--format=jsonl", *flags
        ).stdout.splitlines()

    assert sorted(part("--shard=0/2") + part("--shard=1/2")) == sorted(part())
    run("caption", folder, "--shard=2/2", status=2)


def test_nothing_of_the_users_is_overwritten(folder, toy_model):
    (folder / "=a.txt").write_text("mine")
    Path("out.csv").write_text("mine")
    run("caption", folder, "--model", toy_model, "--format=sidecar")
    run("caption", folder, "--model", toy_model, "-o", "out.csv", status=1)
    assert (folder / "=a.txt").read_text() == Path("out.csv").read_text() == "mine"
    assert sorted(file.name for file in folder.glob("b*.txt")) == ["b.jpg.txt", "b.png.txt"]


def test_csv_opens_in_excel_with_no_formula(folder, toy_model, monkeypatch):
    monkeypatch.chdir(folder)
    run("caption", "=a.PNG", "--model", toy_model, "-o", "out.csv")
    text = Path("out.csv").read_text("utf-8")
    assert text.startswith("\ufeff")
    assert list(csv.reader(text.splitlines()))[1][0] == "'=a.PNG"


def test_coco_and_ai_challenger_tools_accept_our_files(real_data):
    def written(writer, names):
        with writers.output_file(Path("out.json")) as stream:
            writer([Caption(name, "一只狗") for name in names], stream)
        return json.loads(Path("out.json").read_bytes())

    coco = COCO()
    coco.dataset = {"info": {}, "images": [{"id": 42}], "annotations": []}
    coco.createIndex()
    written(writers.write_coco, ["val/COCO_val2014_000000000042.jpg"])
    assert coco.loadRes("out.json").imgToAnns[42][0]["caption"] == "一只狗"
    assert zhcap.score("out.json", {"COCO_val2014_000000000042.jpg": "一只狗"}).images == 1

    image = json.loads((real_data / "ai-challenger-eval" / "id_to_words.json").read_bytes())[
        "images"
    ][0]
    (record,) = written(writers.write_aic, [f"test/{image['file_name']}.jpg"])
    assert (
        int(hashlib.sha256(record["image_id"].encode()).hexdigest(), 16) % (2**63 - 1)
        == image["id"]
    )
    with pytest.raises(ZhcapError, match="would share the id"):
        written(writers.write_aic, ["a.jpg", "a.png"])


def test_python_takes_paths_bytes_and_images(toy, toy_model):
    photo, captioner = toy / "images" / "000.png", zhcap.load(toy_model)
    results = captioner.caption([photo, photo.read_bytes(), Image.open(photo)], n_best=3)
    assert len({result.caption for result in results}) == 1
    assert len({each.caption for each in results[0].alternatives}) == 3
    assert captioner.caption(photo, temperature=3, seed=1) != captioner.caption(
        photo, temperature=3, seed=2
    )
    with pytest.raises(UsageError, match="did you mean 'beam_size'"):
        captioner.caption(photo, beam=3)


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors", "step.onnx"])
def test_a_damaged_model_names_the_file(toy_model, name):
    shutil.copytree(toy_model, "model")
    Path("model", name).write_bytes(Path("model", name).read_bytes()[:-20])
    with pytest.raises(ModelError, match=f"{name} is missing or damaged"):
        zhcap.load("model")


def test_a_newer_format_is_refused():
    Path("model.json").write_text('{"format": 99}')
    with pytest.raises(ModelError, match="newer zhcap"):
        zhcap.load(".")


def test_a_failed_download_names_the_mirror_setting(folder, tmp_path):
    empty = {"HF_HOME": str(tmp_path / "hub"), "ZHCAP_CACHE": str(tmp_path / "cache")}
    done = run("caption", folder, "-o", "out.jsonl", status=1, HF_HUB_OFFLINE="1", **empty)
    assert "HF_ENDPOINT" in done.stderr.splitlines()[-1]
    assert not list(Path().glob("*out.jsonl*"))
