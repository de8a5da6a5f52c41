"""The built-in model, the open vocabulary, and training that starts from them."""

import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from conftest import QUICK, ROOT, run

import zhcap
from zhcap.captioning.caption_fit import fit_bonus
from zhcap.captioning.inputs import gather
from zhcap.data.dataset import load_dataset, load_examples
from zhcap.errors import UsageError
from zhcap.networks.bridge import text_basis
from zhcap.training import corpus_features
from zhcap.training.trainer import Trainer

CAT = ROOT / "docs" / "cat.jpg"


@pytest.fixture(scope="module")
def builtin():
    return zhcap.load("builtin")


def test_it_is_the_default_and_knows_a_cat():
    done = run("caption", CAT, "--format", "jsonl")
    record = json.loads(done.stdout)
    assert "Model: builtin" in done.stderr
    assert "猫" in record["caption"]
    assert "猫" in record["keywords"][0]["word"]


def test_reranking_reorders_the_beams_by_their_fit(builtin, everyday_photos, toy_model):
    plain, reranked = (
        builtin.caption(everyday_photos[:8], n_best=5, rerank=on) for on in (False, True)
    )
    for before, after in zip(plain, reranked, strict=True):
        assert {a.caption for a in before.alternatives} == {a.caption for a in after.alternatives}
    assert [each.caption for each in plain] != [each.caption for each in reranked]
    (model,), (seen,) = builtin.models, builtin.extractor.stream(gather(CAT))
    cat = seen[model.feature_specs.pooled].astype(np.float32)
    assert fit_bonus("一只猫。", cat) > fit_bonus("一只狗。", cat) > fit_bonus("一列火车。", cat)
    with pytest.raises(UsageError, match="SigLIP 2"):
        zhcap.load(toy_model).caption(CAT, rerank=True)


def test_everyday_captions_score_well_and_ignore_their_batch(builtin, real_data):
    folder = real_data / "everyday"
    examples = load_examples(folder / "captions.tsv", folder)[:80:2]
    results = builtin.caption([example.file for example in examples])
    assert zhcap.score(results, {e.name: e.captions for e in examples}).cider > 60
    assert [builtin.caption(example.file)[0] for example in examples[:8]] == results[:8]


def test_include_and_exclude(builtin):
    assert "猫" not in builtin.caption(CAT, exclude=["猫"])[0].caption
    caption = builtin.caption(CAT, include=["猞猁", "沙发"])[0].caption
    assert caption.count("猞猁") == caption.count("沙发") == 1
    with pytest.raises(UsageError, match="both included and excluded"):
        builtin.caption(CAT, include=["小猫"], exclude=["猫"])


def test_own_keywords_need_no_training():
    Path("words.txt").write_bytes("虎斑猫咪\r\n\r\n集装箱起重机\r\n".encode("gbk"))
    (result,) = zhcap.load("builtin", vocabulary="words.txt").keywords(CAT, top=5000)
    words = [keyword.word for keyword in result.keywords]
    assert words.index("虎斑猫咪") < 30 < words.index("集装箱起重机")


def test_fine_tuning_learns_a_new_domain_and_its_words(toy):
    Path("few.csv").write_text(
        "\n".join((toy / "captions.csv").read_text("utf-8-sig").split("\n")[: 1 + 3 * 72]), "utf-8"
    )
    tuned = zhcap.load(zhcap.train("few.csv", images=toy, init="builtin").model)
    examples = load_dataset(toy).split("test")[:12]
    scores = zhcap.score(
        tuned.caption([e.file for e in examples]), {e.name: e.captions for e in examples}
    )
    assert scores.bleu4 > 70


def test_sentences_alone_teach_it_to_tell_photos_apart(toy, monkeypatch):
    things = {"猫": "一只猫在睡觉", "车": "一辆汽车在行驶", "饭": "一碗米饭在桌上"}
    moments = "早上 中午 晚上 今天 昨天 现在 夏天 冬天".split()
    Path("s.txt").write_text(
        "\n".join(f"{m}{s}" for s in things.values() for m in moments * 2), "utf-8"
    )
    settings = QUICK | {"train.epochs": 20, "train.patience": 20}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_save", Mock(side_effect=KeyboardInterrupt))
        zhcap.train(sentences=["s.txt"], encoder="siglip2", settings=settings)
    # On another device, the same sentences may give axes that point the other way.
    monkeypatch.setattr(
        corpus_features, "text_basis", lambda *a: (text_basis(*a)[0], -text_basis(*a)[1])
    )
    result = zhcap.train(resume=True)
    assert "猫" in zhcap.load(result.model).caption(CAT)[0].caption
    with pytest.raises(UsageError, match="--encoder siglip2"):
        zhcap.train(toy, sentences=["s.txt"])
