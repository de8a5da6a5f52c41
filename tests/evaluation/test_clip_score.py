import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from in_process import call

import zhcap
from zhcap.common.arrays import unit
from zhcap.encoders.extraction import photo_features, text_features
from zhcap.encoders.image import open_encoder
from zhcap.encoders.text_tower import TextTower, spaced
from zhcap.evaluation.metrics.clip_score import windows
from zhcap.specs import SIGLIP2

TRUE = {"cat.jpg": "一只猫。", "000000000007.jpg": "一朵橙色的花。"}
CAT = "这是一只猫的照片，猫有一双大眼睛和长长的胡须，猫的耳朵竖着，猫的毛上有条纹，它正看着前面。"
TRAIN = "一列红色的火车停在车站里，铁轨伸向远方，站台上有很多旅客在等车，他们拖着行李箱。"


@pytest.fixture
def folder(photos):
    Path("p").mkdir()
    shutil.copy(ROOT / "docs" / "cat.jpg", "p")
    shutil.copy(photos[1], "p/000000000007.jpg")
    return Path("p")


def test_the_scores_follow_the_papers_formulas_and_prefer_the_truth(folder):
    references = {"cat.jpg": [TRAIN, CAT], "000000000007.jpg": [TRUE["000000000007.jpg"]]}
    swapped = {"cat": TRUE["000000000007.jpg"], "7": TRUE["cat.jpg"]}
    true, false = zhcap.compare([TRUE, swapped], references, images=folder, per_photo=True)
    assert true.clip_score > false.clip_score + 5
    assert true.ref_clip_score > false.ref_clip_score + 5
    photo = unit(photo_features(open_encoder(SIGLIP2), {"cat": folder / "cat.jpg"})[:])[0]
    caption, reference = unit(text_features([spaced(TRUE["cat.jpg"]), spaced(CAT)])[:])
    fit, row = 2.5 * caption @ photo, true.per_photo[1]
    assert row["clip_score"] == pytest.approx(100 * fit, abs=1e-3)
    assert row["ref_clip_score"] == pytest.approx(200 / (1 / fit + 1 / (caption @ reference)), 1e-4)


def test_words_past_the_towers_length_count_and_repeating_gains_nothing(folder):
    assert len(TextTower().tokens(spaced(CAT * 2))) > 64
    once, twice, wrong_end = zhcap.compare(
        [{"cat.jpg": text} for text in (CAT, CAT * 4, CAT * 2 + TRAIN * 2)], images=folder
    )
    assert twice.clip_score == pytest.approx(once.clip_score, abs=1e-3)
    assert wrong_end.clip_score < once.clip_score - 5


@given(st.text("狗猫a ，。", max_size=80).map("字{}".format), st.integers(8, 30))
def test_windows_fit_and_lose_no_word(text, most):
    parts = windows(text, len, most)
    assert max(map(len, parts)) <= most
    assert [c for c in "".join(parts) if c.isalpha()] == [c for c in text if c.isalpha()]


def test_a_missing_or_broken_photo_is_left_out_and_an_empty_caption_scores_zero(folder):
    (folder / "broken.jpg").write_bytes(b"no photo")
    captions = {
        "x/p/cat.jpg": TRUE["cat.jpg"],
        "7": "",
        "broken.jpg": "一只猫。",
        "gone": "一只猫。",
    }
    Path("c.json").write_text(json.dumps(captions))
    found = json.loads(
        call("score", "c.json", "--images=p", "--json", "--report=r.html", status=1).stdout
    )
    assert found["mismatches"]["no_photo"] == ["broken.jpg", "gone"]
    alone = zhcap.score({"cat.jpg": TRUE["cat.jpg"]}, images=folder).clip_score
    assert found["clip_score"] == pytest.approx(alone / 2)
    assert found["cider"] is found["ref_clip_score"] is None
    assert np.diff(found["intervals"]["clip_score"]) > 0
    assert "By CLIPScore" in Path("r.html").read_text("utf-8")
    Path("none").mkdir()
    assert "check --images" in call("score", "c.json", "--images=none", status=1).stderr


def test_it_needs_no_torch(folder):
    program = (
        "import sys; sys.modules['torch'] = None; import zhcap;"
        "print(zhcap.score({'cat.jpg': '一只虎斑猫'}, images='p').clip_score)"
    )
    assert float(subprocess.check_output([sys.executable, "-X", "utf8", "-c", program])) > 10
