"""What each release stored opens today. tools/keep_release_sample.py makes the samples."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from safetensors.numpy import load_file

import zhcap


@pytest.fixture(
    autouse=True, params=sorted(ROOT.glob("tests/released/*.zip")), ids=lambda path: path.stem
)
def sample(request, empty_working_folder):
    shutil.unpack_archive(request.param)


def remembered_sentences(model):
    return load_file(Path(model, "weights.safetensors"))["bridge.memory"].astype(np.float32)


def nearness(sentences):
    """Unlike the embeddings, this does not depend on which way each principal axis points."""
    return sentences @ sentences.T


def test_a_model_gives_the_same_caption():
    caption, score = json.loads(Path("cat.json").read_text())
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
