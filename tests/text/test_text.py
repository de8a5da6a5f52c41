import jieba
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhcap.data.reader import read_captions
from zhcap.errors import ModelError
from zhcap.text import forms
from zhcap.text.tokenizers import get_tokenizer
from zhcap.text.vocabulary import build_vocabulary, frequent_words, training_tokens

WORDS = st.lists(st.sampled_from("一只 狗 在 草地 上 奔跑 3 个 T恤 ， 女孩 的".split()), min_size=1)


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("jieba", "一只狗在草地上奔跑。", "一只 狗 在 草地 上 奔跑"),
        ("jieba", "穿Ｔ恤的\u3000３个人", "穿 T恤 的 3 个人"),
        ("char", "拿着iPhone 12，3.5米", "拿 着 iPhone 12 3.5 米"),
        ("none", "一 只  狗 。", "一 只 狗"),
    ],
)
def test_split(name, text, tokens):
    assert get_tokenizer(name).split(text, punctuation=False) == tokens.split()


def test_join_spaces_only_latin_words_and_widens_marks():
    words = ["穿", "T恤", "的", "人", ",", "拿", "iPhone", "12", "在", "12", ":", "30"]
    assert forms.sentence(words) == "穿T恤的人，拿iPhone 12在12:30。"


@given(WORDS, st.sampled_from(["jieba", "char"]))
def test_earlier_segmentation_changes_nothing(words, name):
    tokenizer = get_tokenizer(name)
    assert tokenizer.split(" ".join(words)) == tokenizer.split(tokenizer.join(words))


def test_jieba_matches_the_original_on_real_captions(real_data):
    entries = read_captions(real_data / "flickr8k-cn" / "flickr8kzhc.caption.txt")
    for entry in entries[::10]:
        text = forms.unsegment(forms.normalize(entry.text))
        assert get_tokenizer("jieba").cut(text) == jieba.lcut(text)


def test_pkuseg_runs(pkuseg_model, monkeypatch):
    monkeypatch.setenv("ZHCAP_PKUSEG_MODEL", str(pkuseg_model))
    tokenizer = get_tokenizer("pkuseg")
    assert tokenizer.split("一只狗在草地上奔跑。", False) == "一 只 狗 在 草地 上 奔跑".split()
    assert tokenizer.signature == "pkuseg-default"


def test_pkuseg_refuses_an_unknown_pickle(tmp_path, monkeypatch):
    for name in ("features.pkl", "weights.npz"):
        (tmp_path / name).write_bytes(b"other")
    monkeypatch.setenv("ZHCAP_PKUSEG_MODEL", str(tmp_path))
    with pytest.raises(ModelError, match="safe to load"):
        get_tokenizer("pkuseg").split("一只狗")


def test_thresholds_shrink_with_the_data():
    small = [["狗"], ["猫"]]
    assert frequent_words(small, 40) == ["狗", "猫"]
    assert frequent_words([["狗"]] * 29_960 + [["猫"]] * 40, 40) == ["狗"]


def test_reduplication_is_learnt_but_slips_are_not():
    text = [training_tokens(t, get_tokenizer("char")) for t in ("一只狗狗。", "红的的球")]
    assert build_vocabulary(text, 4).doubles == ["狗"]


def test_a_grown_vocabulary_keeps_its_numbers():
    base = build_vocabulary([["狗", "跑"]], 4)
    assert build_vocabulary([["猫", "猫", "跑"]], 4, base).words == [*base.words, "猫"]
