"""Content words, CHAIR and the warning about lengths: the scores that need no model."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from in_process import call

import zhcap
from zhcap.errors import DataError
from zhcap.evaluation.metrics.chair import chair, named_classes

REFERENCES = {
    "a.jpg": ["一只狗在草地上奔跑。", "狗在草地上跑。"],
    "b.jpg": ["一个女孩在沙滩上玩耍。", "女孩在海边玩。"],
    "c.jpg": ["一个男人在骑自行车。", "骑自行车的人。"],
}
LONG = {
    "a.jpg": "画面中，一只小狗正在一片草地上欢快地飞奔，它的四条腿都离开了地面，看起来非常开心。",
    "b.jpg": "在一片海滩上，有一个小女孩正在独自嬉戏，她看起来非常开心，她的身后是大海。",
    "c.jpg": "这张照片里有一位男子，他正骑着一辆自行车从我们的面前经过，看起来非常专注。",
}
CAPTIONS = {"a.jpg": "一只狗和一只猫。", "b.jpg": "一个女孩。", "c.jpg": "天空。"}
OBJECTS = {"a.jpg": ["dog", "frisbee"], "b.jpg": ["person"], "c.jpg": []}


def figures(scores):
    return scores.chair_s, scores.chair_i, scores.object_recall


def save(name, value):
    Path(name).write_text(json.dumps(value))
    return name


@pytest.mark.parametrize(
    ("caption", "references", "precision", "recall"),
    [
        ("海滩上有一条小狗在飞奔", ["一只狗在沙滩上奔跑"], 100, 100),
        ("一隻貓在桌上", ["桌子上的猫"], 100, 100),
        ("男子骑着一匹马", ["一个男人在骑马"], 100, 100),
        ("黑狗", ["黑色的狗"], 100, 100),
        ("狗，狗，狗和猫", ["一只狗"], 50, 100),
        ("一只狗", ["狗和猫", "一只狗"], 100, 200 / 3),
        ("一只狗", ["一只金毛犬"], 100, 50),
        ("一只金毛犬", ["一只狗"], 50, 100),
        ("一只动物", ["一只狗"], 100, 0),
        ("一个男人", ["一个女人"], 0, 0),
        ("一头牛", ["一头大象"], 0, 0),
        ("", ["一只狗"], 0, 0),
    ],
)
def test_content_precision_and_recall(caption, references, precision, recall):
    scores = zhcap.score({"a": caption}, {"a": references})
    assert (scores.content_precision, scores.content_recall) == pytest.approx((precision, recall))


sentences = st.lists(
    st.sampled_from("狗 金毛犬 动物 草地 男人 奔跑 的 一只 Wii 在".split()), min_size=1
).map("，".join)


@given(sentences, sentences, sentences)
def test_saying_more_never_lowers_recall(caption, more, reference):
    short, long = zhcap.compare(
        [{"a": caption}, {"a": f"{caption}，{more}"}], {"a": f"{reference}，猫"}
    )
    assert 0 <= short.content_recall <= long.content_recall <= 100


def test_long_true_captions_beat_a_repeated_one_on_content_and_are_warned_of():
    same = dict.fromkeys(REFERENCES, "一个男人在草地上玩。")
    long, repeated = zhcap.compare([LONG, same], REFERENCES)
    assert long.cider < repeated.cider
    assert long.content_f1 > 1.5 * repeated.content_f1
    assert repeated.length_warning is None
    files = save("long.json", LONG), "--refs", save("refs.json", REFERENCES)
    warning = json.loads(call("score", *files, "--json").stdout)["length_warning"]
    assert {"cider", "bleu4"} <= set(warning["misleading"])
    assert {"content_f1", "clip_score"} <= set(warning["use"])
    for style in ([], ["--table=markdown"], ["--table=latex"]):
        assert "mislead. Use content F1" in call("score", *files, *style).stdout


def test_short_captions_are_warned_of_but_missing_ones_are_not():
    assert zhcap.score({name: group[0] for name, group in REFERENCES.items()}, LONG).length_warning
    assert not zhcap.score({"a.jpg": LONG["a.jpg"]}, LONG).length_warning


def test_one_caption_for_every_photo_is_noted():
    references = {f"{n}.jpg": "一只狗" for n in range(12)}
    assert "repeated for 12 of 12" in zhcap.score(references, references).notes[0]


@pytest.mark.parametrize(
    ("caption", "classes"),
    [
        ("熊猫吃热狗", {"hot dog"}),
        ("穿橙色牛仔裤过马路，去火车站", set()),
        ("一只玩具熊和长颈鹿", {"teddy bear", "giraffe"}),
        ("金毛犬旁边有一隻花貓", {"dog", "cat"}),
        ("人们骑摩托车追公交车", {"person", "motorcycle", "bus"}),
        ("选手在打网球", {"person"}),
        ("棒球比赛", set()),
        ("桌上有一个网球", {"dining table", "sports ball"}),
        ("空无一人的街上有诱人的蛋糕和私人飞机", {"cake", "airplane"}),
    ],
)
def test_which_classes_a_caption_names(caption, classes):
    assert named_classes(caption) == classes


def test_chair_by_hand():
    scores = zhcap.score(CAPTIONS, objects=OBJECTS, per_photo=True)
    assert figures(scores) == pytest.approx((100 / 3, 100 / 3, 200 / 3))
    assert figures(scores) == chair(list(CAPTIONS.values()), list(OBJECTS.values()))
    assert [row["invented"] for row in scores.per_photo] == ["cat", "", ""]
    assert scores.cider is scores.bleu4 is scores.per_photo[2]["chair_i"] is None
    assert figures(zhcap.score({"c.jpg": "天空"}, objects=OBJECTS)) == (0, None, None)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("o.tsv", "image\tobjects\na.jpg\tdog,frisbee\nb.jpg\tperson\nc.jpg\t\n"),
        ("o.tsv", "a.jpg\tdog, Frisbee\nb.jpg\tperson\nc.jpg\t\n"),
        ("o.csv", 'id,file_name,labels\n1,a.jpg,"dog,frisbee"\n2,b.jpg,person\n3,c.jpg,\n'),
        ("o.csv", "image,object\na,dog\na,frisbee\nb,person\nc,\n"),
        ("o.csv", "图片,物体\nx/a.jpg,小狗、飛盤\nx/b.jpg,人\nx/c.jpg,\n"),
        ("o.json", json.dumps(OBJECTS)),
    ],
)
def test_tables_of_objects(name, text):
    Path(name).write_text(text, "gb18030")
    assert zhcap.score(CAPTIONS, objects=name) == zhcap.score(CAPTIONS, objects=OBJECTS)


def test_cocos_instances_match_by_id_or_by_name():
    instances = {
        "images": [{"id": n, "file_name": f"COCO_val2014_{n:012}.jpg"} for n in (1, 2, 3)],
        "annotations": [
            {"image_id": photo, "category_id": kind, "segmentation": [[0.5, 1]]}
            for photo, kind in ((1, 18), (1, 18), (1, 34), (2.0, 1))
        ],
        "categories": [
            {"id": n, "name": w} for n, w in ((1, "person"), (18, "dog"), (34, "frisbee"))
        ],
    }
    expected = figures(zhcap.score(CAPTIONS, objects=OBJECTS))
    for form in ("{}", "{:012}.jpg", "val2014/COCO_val2014_{:012}.jpg"):
        captions = {form.format(n): text for n, text in enumerate(CAPTIONS.values(), 1)}
        assert figures(zhcap.score(captions, objects=save("i.json", instances))) == expected
    del instances["categories"]
    with pytest.raises(DataError, match="not one of COCO's instance files"):
        zhcap.score(CAPTIONS, objects=save("i.json", instances))


def test_ones_own_classes_may_nest_or_lie_outside_the_lexicon():
    objects = {"a": "金毛犬", "b": "狗 饺子", "c": "量子锅,xyzzy"}
    scores = zhcap.score(
        {"a": "狗和汽车", "b": "金毛犬吃水饺", "c": "量子锅里的饺子"}, objects=objects
    )
    assert figures(scores) == pytest.approx((100 / 3, 20, 100))
    assert "objects:own-4" in scores.signature
    assert "xyzzy" in scores.notes[0]


def test_photos_without_objects_are_left_out_and_other_files_refused():
    score = "score", save("c.json", CAPTIONS), "--json", "--objects"
    found = json.loads(call(*score, save("o.json", {"a.jpg": ["dog"]}), status=1).stdout)
    assert (found["chair_s"], found["mismatches"]["no_objects"]) == (100, ["b.jpg", "c.jpg"])
    assert "other photos" in call(*score, save("o.json", {"z.jpg": ["dog"]}), status=1).stderr
    assert "none of the objects" in call(*score, "c.json", status=1).stderr
    assert "--refs FILE, --images DIR or" in call("score", "c.json", status=2).stderr
