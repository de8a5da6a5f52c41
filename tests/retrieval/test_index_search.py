"""Finding real photos by what people wrote about them."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from in_process import call
from PIL import Image

import zhcap
from zhcap.data.dataset import load_examples
from zhcap.encoders.text_tower import spaced
from zhcap.errors import ModelError, PhotoError, UsageError
from zhcap.retrieval.reranking import Reranker, mix


@pytest.fixture(scope="module")
def folder(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    (folder / "photos").mkdir()
    for photo in [*photos[:12], ROOT / "docs" / "cat.jpg"]:
        shutil.copy(photo, folder / "photos")
    zhcap.index_photos(folder / "photos", folder / "index")
    return folder


@pytest.fixture(scope="module")
def index(folder):
    return zhcap.open_index(folder / "index")


def best(index, query):
    return Path(index.search(query, top=1)[0].image).name


def test_peoples_sentences_find_their_photos(real_data, everyday_photos):
    Path("everyday").mkdir()
    for photo in everyday_photos[:12]:
        shutil.copy(photo, "everyday")
    zhcap.index_photos("everyday", "index")
    index, everyday = zhcap.open_index("index"), real_data / "everyday"
    examples = load_examples(everyday / "captions.tsv", everyday)
    examples = [example for example in examples if example.file in everyday_photos[:12]]
    assert sum(best(index, e.captions[0]) == e.file.name for e in examples) >= 11


def test_traditional_and_english_queries(index, photos):
    assert index.search("湖邊的一座樓閣") == index.search("湖边的一座楼阁")
    flowers = [photo.name for photo in photos[1::3]]
    assert best(index, "An orange flower.") in flowers and best(index, "一朵橙色的花") in flowers
    assert best(index, "一隻貓") == best(index, "a cat") == "cat.jpg"


def test_only_chinese_gains_spaces():
    assert spaced("穿T恤的男人") == "穿 T恤 的 男人"
    assert spaced("a man's  T-shirt") == "a man's T-shirt"


def test_the_end_of_a_long_query_counts(index):
    preamble = "这是我在很久以前的某一天随手拍下来的，具体的时间和地点已经记不清楚了，" * 3
    cat, plane = (index.search(preamble + end) for end in ("里面有一只猫", "里面有一架飞机"))
    assert [hit.score for hit in cat] != [hit.score for hit in plane]


def test_a_photo_finds_its_original(index):
    with Image.open(ROOT / "docs" / "cat.jpg") as cat:
        hits = index.search(cat.resize((150, 150)))
    assert Path(hits[0].image).name == "cat.jpg"
    assert hits[0].close and not hits[-1].close
    assert hits[0].score > hits[1].score + 0.1
    with pytest.raises(PhotoError, match="blank"):
        index.search(Image.new("RGB", (9, 9)))
    with pytest.raises(PhotoError, match=r"gone\.jpg: there is no such file"):
        index.search(Path("gone.jpg"))


def test_it_knows_when_nothing_matches(index):
    assert index.matches_well(index.search("一只猫"))
    assert not index.matches_well(index.search("显微镜下的细胞"))


@pytest.mark.parametrize(
    ("query", "top", "message"),
    [
        ("", 5, "empty"),
        (" 。\u200b\n", 5, "empty"),
        ("狗" * 301, 5, "limit is 300"),
        ("狗\udcb9", 5, "not valid text"),
        ("狗", 0, "1 to 1,000"),
        ("狗", 1001, "1 to 1,000"),
    ],
)
def test_bad_queries(index, query, top, message):
    with pytest.raises(UsageError, match=message):
        index.search(query, top)


def test_it_holds_exactly_the_indexed_photos(index, folder):
    cat = index.search("猫")[0].image
    assert index.holds(cat)
    others = [cat[:-1] + "%", f"{folder}/photos/../photos/cat.jpg", str(folder), "' OR 1 --", "\0"]
    assert not any(map(index.holds, [*others, "\ud800"]))


def test_threads_share_an_index(index):
    queries = ["猫", "飞机", "小女孩"]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(index.search, queries * 2)) == list(map(index.search, queries)) * 2


def test_the_command(index, folder):
    option = f"--index={folder / 'index'}"
    done = call("search", "a", "cat", "--top=3", "--json", option)
    expected = [(hit.image, hit.score) for hit in index.search("a cat", 3)]
    assert [(hit["image"], hit["score"]) for hit in json.loads(done.stdout)] == expected
    assert not done.stderr
    assert "Nothing matches well" in call("search", "显微镜下的细胞", option).stderr
    score, image, _ = call("search", ROOT / "docs" / "cat.jpg", "--top=1", option).stdout.split(
        "\t"
    )
    assert float(score) > 0.99 and Path(image).name == "cat.jpg"
    assert "no index" in call("search", "猫", "--index=none", status=1).stderr
    assert not Path("none").exists()


def test_search_needs_no_torch(folder):
    code = (
        "import sys, zhcap; zhcap.open_index(sys.argv[1]).search('猫');"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, folder / "index"], check=True)


def test_mixing_ignores_the_matchers_scale():
    scores, opinions = np.array([0.09, 0.08, 0.01]), np.array([1.0, 5.0, 0.0])
    assert mix(scores, opinions, 0) == pytest.approx(scores)
    assert mix(scores, opinions, 0.5).argmax() == 1
    assert mix(scores, 7 * opinions - 3) == pytest.approx(mix(scores, opinions))
    assert np.isfinite(mix(scores, np.ones(3))).all()


def test_a_matcher_reranks(toy, toy_matcher):
    Path("shapes").mkdir()
    for photo in sorted(toy.rglob("*.png"))[:5]:
        shutil.copy(photo, "shapes")
    zhcap.index_photos("shapes", "index")
    query, reranked = "一个红色的圆形", zhcap.open_index("index", matcher=toy_matcher)
    plain = zhcap.open_index("index").search(query)
    images = [hit.image for hit in plain]
    scores = mix(np.array([h.score for h in plain]), Reranker(toy_matcher).opinions(query, images))
    hits = reranked.search(query)
    assert [hit.image for hit in hits] == [images[row] for row in np.argsort(-scores)]
    assert [hit.score for hit in hits] == pytest.approx(sorted(scores, reverse=True), abs=2e-4)
    assert hits != plain and reranked.search(query, top=2) == hits[:2]
    Path(images[0]).unlink()
    assert plain[0] in reranked.search(query)
    with pytest.raises(ModelError, match="is a captioner"):
        zhcap.open_index("index", matcher="builtin")
