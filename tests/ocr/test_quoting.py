"""What a caption may repeat of a picture's writing."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhcap.ocr.direction import in_reading_order
from zhcap.ocr.quoting import by_prominence, quotable
from zhcap.ocr.reader import Line


def line(text, size=0.15, top=0.4, left=0.2, confidence=0.99):
    return Line(text, confidence, size, (left, top, left + 0.5, top + size))


def quoted(*lines):
    return (found := quotable(lines)) and found.text


BODY = [
    line(f"正文的第{number}行", 0.06, 0.3 + 0.08 * row) for row, number in enumerate("一二三四五")
]


@pytest.mark.parametrize(
    ("lines", "phrase"),
    [
        ([line("五嶽獨尊")], "五岳独尊"),
        ([line("NOODLES", 0.16), line("兰州拉面", 0.15, 0.6)], "兰州拉面"),
        ([line("2021年会")], "2021年会"),
        ([line("会议通知", 0.1, 0.15), *BODY], "会议通知"),
        ([line("图虫创意", 0.3), line("西湖", 0.1, 0.7)], "西湖"),
        (BODY, None),
        ([line("最新", 0.1, 0.15), line("收藏夹", 0.09, 0.75), *BODY], None),
        (BODY[:3], None),
        ([line("五岳独尊", confidence=0.8)], None),
        ([line("五岳独尊", 0.2, confidence=0.8), line("泰山", 0.1, 0.7)], None),
        ([line("第九部落", 0.06, 0.92)], None),
        ([line("©Hakson")], None),
        ([line("example.com")], None),
        ([line("样张", 0.1, top) for top in (0.2, 0.4, 0.7)], None),
        ([line("电话 138 0013")], None),
        ([line("京A12")], None),
        ([line("一三八零零")], None),
        ([line("hunter2")], None),
        ([line("xKqPzWv")], None),
        ([line("Sunflower"), line("WiFi密碼", 0.03, 0.3)], None),
        ([line("张三"), line("姓名", 0.03, 0.3)], None),
        ([line("今天下午三点在二楼会议室开会请准时")], None),
    ],
)
def test_what_is_quoted(lines, phrase):
    assert quoted(*lines) == phrase


@given(st.lists(st.text("兰州面AB 0１23-“”", min_size=1, max_size=14), max_size=3))
def test_no_quotation_holds_three_digits_or_breaks_its_marks(texts):
    phrase = quoted(*(line(text, top=0.2 * row) for row, text in enumerate(texts, 1))) or ""
    assert not re.search(r"\d\D?\d\D?\d|[“”]", phrase)


def test_headings_come_first_and_the_body_keeps_its_order():
    mark, heading = line("©某人", 0.2), line("通知", 0.1, 0.75)
    assert by_prominence([mark, *BODY, heading]) == [heading, *BODY, mark]


def test_a_plaque_is_read_from_the_right():
    assert in_reading_order("園和頤") == "頤和園"
    for text in ("颐和园", "兰州拉面", "上海", "邦克牌"):
        assert in_reading_order(text) == text
