import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import run
from in_process import call

import zhcap
from zhcap.errors import DataError

REFERENCES = {
    "a.jpg": ["一只狗在草地上奔跑。", "黑狗在草地上跑。"],
    "b.jpg": ["一个女孩在海边玩耍。", "女孩在沙滩上玩。"],
    "c.jpg": ["两个男人在打篮球。", "男人们在球场打球。"],
}
CAPTIONS = {
    "a.jpg": "一只狗在草地上跑。",
    "b.jpg": "一个女孩在沙滩上玩耍。",
    "c.jpg": "两个人在打球。",
}


def save(name, captions):
    pairs = [(k, t) for k, v in captions.items() for t in ([v] if isinstance(v, str) else v)]
    Path(name).write_text("".join(json.dumps({"image": k, "caption": t}) + "\n" for k, t in pairs))
    return name


def test_order_folders_extensions_and_segmentation_change_nothing():
    other = {
        "c": "两 个 人 在 打 球",
        "photos/B.JPG": "一个 女孩 在 沙滩 上 玩耍 。",
        "x\\a.jpg": CAPTIONS["a.jpg"],
    }
    assert zhcap.score(other, REFERENCES) == zhcap.score(CAPTIONS, REFERENCES)


def test_an_ambiguous_name_is_refused():
    with pytest.raises(DataError, match=r"could mean x/a\.jpg, y/a\.jpg"):
        zhcap.score({"a": "狗"}, {"x/a.jpg": "狗", "y/a.jpg": "猫"})


def test_unsplit_text_is_not_scored_as_if_it_were_split():
    with pytest.raises(DataError, match="not split on spaces"):
        zhcap.score(CAPTIONS, REFERENCES, tokenizer="none")


def test_mismatches_are_named_and_omission_gains_nothing():
    records = [
        {"image": n, "caption": t}
        for n, t in [("a", "狗在跑"), ("a", "猫"), ("b", ""), ("z", "鸟")]
    ]
    scores = zhcap.score(records, REFERENCES)
    found = scores.mismatches
    assert (found.missing, found.empty, found.extra, found.duplicate) == (
        ["c.jpg"],
        ["b.jpg"],
        ["z"],
        ["a.jpg"],
    )
    assert scores.cider == zhcap.score({"a": "狗在跑", "b": "", "c": ""}, REFERENCES).cider
    assert zhcap.score({"a": "狗在跑"}, REFERENCES, subset=True).images == 1


def test_one_photo_has_cider_only_with_supplied_frequencies():
    sides = {"a.jpg": CAPTIONS["a.jpg"]}, {"a.jpg": REFERENCES["a.jpg"]}
    alone = zhcap.score(*sides)
    assert alone.cider is None
    assert "document frequencies" in alone.notes[0]
    among_all = zhcap.score(CAPTIONS, REFERENCES, per_photo=True).per_photo[0]["cider"]
    assert zhcap.score(*sides, document_frequencies=REFERENCES).cider == pytest.approx(among_all)


def test_options_show_in_the_signature():
    plain = zhcap.score(CAPTIONS, REFERENCES, characters=True)
    kept = zhcap.score(CAPTIONS, REFERENCES, keep_punctuation=True)
    assert (
        plain.signature
        == f"tok:jieba|punct:dropped|refs:2|script:simplified|version:{zhcap.__version__}"
    )
    assert "punct:kept" in kept.signature
    assert kept.diversity.mean_length == pytest.approx(plain.diversity.mean_length + 1)
    assert plain.characters.cider == zhcap.score(CAPTIONS, REFERENCES, tokenizer="char").cider


def test_diversity_and_the_human_ceiling():
    captions = {"a": "一只狗。", "b": "一只狗", "c": "天空"}
    scores = zhcap.score(captions, REFERENCES, training={"t": "一只 狗"}, human_ceiling=True)
    assert scores.diversity.distinct_words == 3
    assert scores.diversity.unique_captions == pytest.approx(200 / 3)
    assert scores.diversity.copied_from_training == pytest.approx(200 / 3)
    sides = [{name: group[i] for name, group in REFERENCES.items()} for i in (0, 1)]
    both_ways = zhcap.score(*sides).cider + zhcap.score(*sides[::-1]).cider
    assert scores.human_ceiling["cider"] == pytest.approx(both_ways / 2)


def test_significance_tells_real_differences_from_none(real_data):
    folder = real_data / "scored-outputs"
    systems = [folder / f"{name}.json" for name in ("coco-cn", "seqlearn", "coco-cn")]
    first, better, same = zhcap.compare(systems, folder / "references.json", per_photo=True)
    assert (better.p_values["cider"] < 0.01, same.p_values["cider"]) == (True, 1)
    each = [row["cider"] for row in first.per_photo]
    error = (sum((x - first.cider) ** 2 for x in each) ** 0.5) / len(each)
    assert first.intervals["cider"] == pytest.approx(
        (first.cider - 1.96 * error, first.cider + 1.96 * error), abs=0.6
    )


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ("has_null_data", "empty: 1 photo"),
        ("key_error", "no 'caption' key, only 'captio'"),
        ("less_data_number", "missing: 1 photo"),
        ("more_data_number", "extra: 1 photo"),
        ("wrong_name", "89a9a8cfb9fdebe3f4f6996756ae23ae0e473d0a"),
        ("id_to_test_caption", None),
    ],
)
def test_ai_challenger_samples(real_data, sample, message):
    folder = real_data / "ai-challenger-eval"
    done = run(
        "score",
        folder / f"{sample}.json",
        "--refs",
        folder / "id_to_words.json",
        status=bool(message),
    )
    assert message in done.stderr if message else "CIDEr" in done.stdout


def test_the_command_writes_json_and_scores_for_each_photo():
    arguments = (
        "score",
        save("c.jsonl", CAPTIONS),
        "--refs",
        save("r.jsonl", REFERENCES),
        "--per-photo",
        "each.csv",
    )
    scores = json.loads(run(*arguments, "--json").stdout)
    with open("each.csv", encoding="utf-8-sig") as stream:
        each = [float(row["cider"]) for row in csv.DictReader(stream)]
    assert scores["cider"] == pytest.approx(sum(each) / 3)
    assert "already exists" in run(*arguments, status=1).stderr


def test_scoring_and_help_import_nothing_heavy():
    program = (
        "import sys, zhcap, zhcap.cli.app; assert 'numpy' not in sys.modules;"
        "zhcap.score({'a': '狗'}, {'a': '狗'}); print({'torch', 'onnxruntime'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_either_side_may_be_in_traditional_characters():
    captions = {"a": "一个穿着白色衣服的人背着包。", "b": "两只猫在里面睡觉。"}
    references = {"a": ["穿着白色衣服的人背着什么。"], "b": ["著名的两只猫在里面。"]}
    their_captions = {"a": "一個穿著白色衣服的人揹著包。", "b": "兩隻貓在裏面睡覺。"}
    their_references = {"a": ["穿著白色衣服的人背著什麼。"], "b": ["著名的兩隻貓在裡面。"]}
    expected = zhcap.score(captions, references)
    assert expected.cider > 100
    assert zhcap.score(their_captions, references) == expected
    assert zhcap.score(captions, their_references) == expected


@pytest.mark.parametrize("file", ["IMG_2.jpg", "0002.jpg"])
def test_another_folders_caption_is_not_scored(file):
    found = zhcap.score(
        {"2023/a.jpg": "狗", f"2024/{file}": "猫"}, {"2023/a.jpg": "狗", f"2023/{file}": "猫"}
    ).mismatches
    assert (found.missing, found.extra) == ([f"2023/{file}"], [f"2024/{file}"])


def test_a_misspelt_option_suggests_the_right_one():
    with pytest.raises(zhcap.ZhcapError, match="did you mean 'tokenizer'"):
        zhcap.score(CAPTIONS, REFERENCES, tokeniser="char")


def test_an_output_holds_what_its_name_says():
    Path("c.json").write_text(json.dumps({"a.jpg": "狗", "b.jpg": "猫"}))
    score = "score", "c.json", "--refs=c.json"
    for flag in ("--report=t.tex", "--per-photo=t.xlsx"):
        assert "cannot write t." in call(*score, flag, status=2).stderr
    for command in (["caption", "a.jpg"], ["caption", "a.jpg", "--format=csv"], ["evaluate"]):
        assert "cannot write .xlsx" in call(*command, "-o", "t.xlsx", status=2).stderr
    assert not list(Path().glob("t.*"))
    call(*score, "--per-photo=t.json")
    assert [row["image"] for row in json.loads(Path("t.json").read_bytes())] == ["a.jpg", "b.jpg"]
