import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from sklearn.metrics import average_precision_score

import zhcap
from zhcap.evaluation.metrics.keyword_ranking import mean_average_precision, precision_at

SENTENCE = st.lists(st.sampled_from("狗 猫 在 草地 上 跑".split()), min_size=1, max_size=9).map(
    " ".join
)
PHOTOS = st.lists(
    st.tuples(SENTENCE, st.lists(SENTENCE, min_size=1, max_size=4)), min_size=2, max_size=6
)
PUBLISHED = {"Bleu_1": "bleu1", "Bleu_2": "bleu2", "Bleu_3": "bleu3", "Bleu_4": "bleu4"}
PUBLISHED |= {"METEOR": "meteor", "ROUGE_L": "rouge_l", "CIDEr": "cider"}


@given(PHOTOS)
def test_scores_equal_pycocoevalcap(photos):
    captions = {f"p{i}": [caption] for i, (caption, _) in enumerate(photos)}
    references = {f"p{i}": group for i, (_, group) in enumerate(photos)}
    ours = zhcap.score(captions, references, tokenizer="none", per_photo=True)
    bleu, bleu_each = Bleu().compute_score(references, captions, verbose=0)
    expected = {f"bleu{n + 1}": (bleu[n], bleu_each[n]) for n in range(4)}
    expected["rouge_l"] = Rouge().compute_score(references, captions)
    expected["cider"] = Cider().compute_score(references, captions)
    for name, (overall, each) in expected.items():
        assert getattr(ours, name) == pytest.approx(100 * overall, abs=1e-6)
        assert [row[name] for row in ours.per_photo] == pytest.approx(
            100 * np.array(each), abs=1e-6
        )


@pytest.mark.parametrize("system", ["coco-cn", "flickr8k-cn", "seqlearn"])
def test_published_scores_are_reproduced(real_data, system):
    folder = real_data / "scored-outputs"
    ours = zhcap.score(folder / f"{system}.json", folder / "references.json", tokenizer="none")
    for key, value in json.loads((folder / f"{system}.json").read_text())["overall"].items():
        assert getattr(ours, PUBLISHED[key]) == pytest.approx(100 * value, abs=0.15)


def test_the_official_scorer_agrees_on_real_captions(real_data):
    files = [real_data / "scored-outputs" / name for name in ("seqlearn.json", "references.json")]
    ours, theirs = zhcap.score(*files), zhcap.score(*files, scorer="official")
    for name in ("bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), abs=1e-6)
    if shutil.which("java"):
        assert ours.meteor == pytest.approx(theirs.meteor, abs=0.05)
    assert "scorer:pycocoevalcap" in theirs.signature


def test_meteor_by_hand():
    # 一只 and 狗在跑 match: five characters of five and six, in two chunks.
    f_mean = (5 / 6) / (0.85 * 1 + 0.15 * 5 / 6)
    scores = zhcap.score({"a": "一只狗在跑"}, {"a": ["一只黑狗在跑", "天空"]})
    assert scores.meteor == pytest.approx(100 * f_mean * (1 - 0.6 * (2 / 5) ** 0.2))
    assert zhcap.score({"a": "一只狗"}, {"a": "一只狗"}).meteor == pytest.approx(100)


def test_brevity_penalty_by_hand():
    scores = zhcap.score({"a": "狗 跑"}, {"a": "狗 跑 得 快"}, tokenizer="none")
    assert (scores.bleu1_nobp, scores.bleu1) == pytest.approx((100, 100 / np.e))


def test_keyword_quality_equals_scikit_learn():
    generator = np.random.default_rng(0)
    scores, labels = generator.random((60, 8)), generator.random((60, 8)) < 0.3
    assert mean_average_precision(scores, labels) == pytest.approx(
        100 * average_precision_score(labels, scores)
    )
    assert precision_at(2, np.array([[0.9, 0.1, 0.8]]), np.array([[True, True, False]])) == 50
