"""The built-in model, the open vocabulary, and training that starts from them."""

import itertools
import json
import re
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from conftest import QUICK, ROOT, run
from PIL import Image

import zhcap
from zhcap.captioning.caption_fit import fit_bonus
from zhcap.captioning.inputs import gather
from zhcap.data.dataset import load_dataset, load_examples
from zhcap.encoders.features import stack
from zhcap.errors import UsageError
from zhcap.keywords.slots import Slot
from zhcap.keywords.steering import UNSTEERED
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
        builtin.caption(everyday_photos[:8], n_best=8, length_penalty=1, rerank=on)
        for on in (False, True)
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


def test_no_keyword_is_junk_or_repeats_another(builtin, photos):
    for result in builtin.keywords([CAT, *photos[:3]], top=8):
        words = [keyword.word for keyword in result.keywords]
        assert len(words) == 8 and not {"和", "有", "两", "单个", "坐在", "动物"} & set(words)
        assert not [(a, b) for a, b in itertools.permutations(words, 2) if a in b]


def test_sidecars_take_only_probable_keywords(builtin):
    photo = Path(shutil.copy(CAT, "cat.jpg"))
    found = builtin.keywords(photo)[0].keywords
    for least, given in ((0.5, {}), (0, {"min_probability": 0})):
        zhcap.caption_files(photo, format="sidecar", template="{keywords}", overwrite=True, **given)
        expected = [keyword.word for keyword in found if keyword.probability > least]
        assert Path("cat.txt").read_text("utf-8").strip().split(", ") == expected
    assert found[-1].probability < 0.5 < found[0].probability


def test_a_detailed_caption_is_longer_and_about_the_same_thing(builtin, toy_model):
    caption = builtin.caption(CAT, detailed=True)[0].caption
    assert 30 <= len(caption) <= 60 and "猫" in caption
    with pytest.raises(UsageError, match="copies keywords"):
        zhcap.load(toy_model).caption(CAT, detailed=True)


def test_detailed_captions_are_long_enough_and_start_no_two_clauses_alike(builtin, photos):
    for result in builtin.caption(photos[:6], detailed=True, ocr=False):
        openings = [clause[:2] for clause in result.caption.split("，")]
        assert 30 <= len(result.caption) <= 60 and len(set(openings)) == len(openings)


def test_a_caption_that_repeats_itself_ranks_lower(builtin):
    cost = builtin.models[0].clumsiness
    assert cost(["一份鱼盛在盘子里"]) == cost(["一盘鱼摆在桌上", ",", "旁边有碗"]) == 0
    assert cost(["在", "电视", "前", "看电视"]) > 0
    assert all(cost([text]) for text in ("一盘鱼盛在盘子里", "一群象群", "一堆洋葱堆在一起"))


def test_a_stutter_is_dropped_but_not_a_measure_word(builtin):
    encoded = Mock(slots=[[Slot("台式电脑", None), Slot("灰色", None)]])
    for words, spelt in ((["一", "台", "<①>"], "一台台式电脑"), (["灰", "<②>"], "灰色")):
        assert "".join(builtin.models[0].spell(encoded, 0, words, UNSTEERED)) == spelt


def test_it_writes_an_included_word_that_it_never_saw(builtin):
    assert "量子沙发" not in builtin.models[0].group_of
    caption = builtin.caption(CAT, include=["量子沙发，睡觉"])[0].caption
    assert caption.count("量子沙发") == caption.count("睡觉") == 1 and "猫" in caption


@pytest.mark.parametrize("asked", [{"include": ["咪咪"]}, {"name": ["猫=咪咪"]}, {"name": ["sks"]}])
def test_a_name_takes_the_subjects_place(builtin, asked):
    name = next(iter(asked.values()))[0].rpartition("=")[2]
    caption = builtin.caption(CAT, **asked)[0].caption
    assert name in caption and "猫" not in caption and f"一只{name}" not in caption


@pytest.mark.parametrize("word", ["猫", "貓", "“猫”", "飞机,小猫"])
def test_an_excluded_thing_is_in_neither_the_caption_nor_the_keywords(builtin, word):
    (result,) = builtin.caption(CAT, exclude=[word], n_best=3)
    said = [each.caption for each in result.alternatives] + [k.word for k in result.keywords]
    assert not any("猫" in text for text in said)


def test_a_word_that_cannot_be_placed_is_reported(toy_model):
    captioner = zhcap.load(toy_model)
    captioner.models[0].manifest.search.max_length = 1
    (result,) = captioner.caption(CAT, include=["红色", "圆形"])
    assert result.caption is None and "no place for" in result.error


def test_sampling_gives_other_sentences_about_the_same_thing(builtin):
    (result,) = builtin.caption(CAT, n_best=6, temperature=0.7)
    captions = [each.caption for each in result.alternatives]
    assert len(captions) > 2 and all("猫" in caption and "<" not in caption for caption in captions)


def test_a_dark_frame_with_sensor_noise_is_said_to_show_nothing(builtin):
    noise = np.random.default_rng(7).poisson(3, (900, 1200, 3)) * 3
    (result,) = builtin.caption(Image.fromarray(noise.astype(np.uint8)))
    assert "看不清" in result.caption and not result.keywords


def test_own_keywords_need_no_training():
    Path("words.txt").write_bytes("虎斑猫咪\r\n\r\n集装箱起重机\r\n".encode("gbk"))
    captioner = zhcap.load("builtin", vocabulary="words.txt")
    (model,), (seen,) = captioner.models, captioner.extractor.stream(gather(CAT))
    present = model.encode(stack([seen])).keywords[0]
    assert present[model.group_of["虎斑猫咪"]] > 20 * present[model.group_of["集装箱起重机"]]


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


def test_sentences_alone_teach_the_builtin_model_a_style():
    things = "猫 狗 兔子 松鼠 仓鼠 狐狸 熊猫 老虎 鸭子 猴子".split()
    Path("s.txt").write_text("\n".join(f"快看这只{thing}呀" for thing in things * 4), "utf-8")
    tuned = zhcap.train(init="builtin", sentences=["s.txt"]).model
    assert re.fullmatch("快看这只.*猫呀。", zhcap.load(tuned).caption(CAT)[0].caption)


def test_sentences_alone_teach_cnic_to_tell_photos_apart(toy, monkeypatch):
    things = {"猫": "一只猫在睡觉", "车": "一辆汽车在行驶", "饭": "一碗米饭在桌上"}
    moments = "早上 中午 晚上 今天 昨天 现在 夏天 冬天".split()
    Path("s.txt").write_text(
        "\n".join(f"{m}{s}" for s in things.values() for m in moments * 2), "utf-8"
    )
    settings = QUICK | {"train.epochs": 20, "train.patience": 20, "train.learning_rate": 0.02}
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
