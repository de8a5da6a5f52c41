"""Dates and negations in a query, and its words as the full-text index sees them."""

import sqlite3
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhcap.errors import UsageError
from zhcap.retrieval.dates import Period, day_in, find_period, read_period
from zhcap.retrieval.full_text import Words, expression, has_phrase, spellings, words_of
from zhcap.retrieval.negation import split_absent

TODAY = date(2024, 1, 2)


@pytest.mark.parametrize(
    ("query", "first", "last", "rest"),
    [
        ("2021年10月", 20211001, 20211031, ""),
        ("2021年10月3日拍的猫", 20211003, 20211003, "猫"),
        ("二〇二一年十月的海", 20211001, 20211031, "海"),
        ("猫 2021-10-03", 20211003, 20211003, "猫 "),
        ("去年十二月的雪", 20231201, 20231231, "雪"),
        ("上个月的晚饭", 20231201, 20231231, "晚饭"),
        ("前天", 20231231, 20231231, ""),
        ("从2019年到2021年6月的狗", 20190101, 20210631, "狗"),
        ("2021年11月到2月", 20211101, 20220231, ""),
        ("2020年以前的家", 10000101, 20200100, "家"),
        ("10月1日的广场", 1001, 1001, "广场"),
        ("2021年照片", 20210101, 20211231, "照片"),
    ],
)
def test_a_date_in_a_query(query, first, last, rest):
    period, start, end = find_period(query, TODAY)
    assert (period, query[:start] + query[end:]) == ((first, last), rest)


@pytest.mark.parametrize(
    "query",
    [
        "五月花",
        "3个月大的猫",
        "1990年代的街道",
        "2021",
        "13月",
        "2021-13",
        "3月饼",
        "目前年轻人",
        "2000.5元",
    ],
)
def test_what_is_no_date(query):
    assert find_period(query, TODAY) is None


def test_the_option():
    assert read_period("2020..2021-06", TODAY) == (20200101, 20210631)
    assert read_period("20211003..", TODAY) == (20211003, 99991231)
    winter = read_period("12月..2月", TODAY).holds(np.array([20211231, 20220105, 20220301, 0]))
    assert winter.tolist() == [True, True, False, False]
    for text in ("2021-02-30", "..", "soon", "2021 猫", "0000"):
        with pytest.raises(UsageError, match="no date"):
            read_period(text, TODAY)


@given(st.dates(date(1950, 1, 1), date(2099, 12, 31)))
def test_every_day_is_read_from_a_query_and_from_a_name(day):
    number = int(f"{day:%Y%m%d}")
    for text in (f"{day.year}年{day.month}月{day.day}号", f"{day:%Y/%m/%d}"):
        assert find_period(text, TODAY)[0] == Period(number, number)
    for name in ("IMG_%Y%m%d_101500", "IMG%Y%m%d101500", "截屏%Y-%m-%d 10.15", "%Y:%m:%d 10:15:00"):
        assert day_in(day.strftime(name)) == number
    assert day_in("DSC_2021") == day_in("0000:00:00 00:00:00") == day_in("c20211003e4f") == 0


@pytest.mark.parametrize(
    ("query", "rest", "absent"),
    [
        ("没有人的街道", "街道", ["人"]),
        ("不是猫", "", ["猫"]),
        ("空无一人的海滩", "海滩", ["人"]),
        ("没人的教室", "教室", ["人"]),
        ("没有人和汽车的街道", "街道", ["人", "汽车"]),
        ("街上没有人也没有车", "街上", ["人", "车辆"]),
        ("没有人在沙滩上", "在沙滩上", ["人"]),
        ("不戴眼镜的男人", "男人", ["眼镜"]),
        ("除了猫以外的动物", "动物", ["猫"]),
        ("狗,但不是金毛", "狗", ["金毛"]),
        ("海滩 -人", "海滩", ["人"]),
        ("a street without people", "a street", ["people"]),
        ("a dog but not a poodle on grass", "a dog on grass", ["a poodle"]),
    ],
)
def test_a_negation(query, rest, absent):
    assert split_absent(query) == (rest, absent)


@pytest.mark.parametrize(
    "query",
    [
        "无人机",
        "无花果",
        "无锡的街道",
        "沉没的船",
        "不锈钢锅",
        "被淹没的汽车",
        "T-shirt",
        "piano notes",
        "No 5",
    ],
)
def test_what_is_no_negation(query):
    assert split_absent(query) == (query, [])


def is_found(query, note):
    with sqlite3.connect(":memory:") as database:
        columns = ", ".join(Words._fields)
        database.execute(f"CREATE VIRTUAL TABLE words USING fts5({columns}, tokenize = ascii)")
        database.execute("INSERT INTO words VALUES (?, ?, ?)", words_of("/_", [note], []))
        wanted = expression(spellings(query), "own")
        return bool(database.execute("SELECT * FROM words(?)", (wanted,)).fetchall())


@pytest.mark.parametrize(
    ("query", "note", "expected"),
    [
        ("大寿", "奶奶八十大壽", True),
        ("奶大", "奶奶八十大寿", False),
        ("猫", "我的小猫", True),
        ("猫", "熊猫基地", False),
        ("CAFE", "Ｃａｆé", True),
        ("cat", "category", False),
        ("wan sheng", "WANSHENG", True),
        ("1234", "IMG1234", True),
        ("party", "ChristmasParty", True),
    ],
)
def test_words_match(query, note, expected):
    assert is_found(query, note) == has_phrase(note, spellings(query)) == expected


@given(st.text('奶寿aZé1 "*(){}:^-,ｦ²', min_size=2, max_size=12), st.text("八十 x", max_size=3))
def test_any_text_finds_itself_and_is_never_syntax(text, around):
    if spellings(text) and "字" not in spellings(text)[0]:
        assert is_found(text, f"{around} {text} {around}")
    split_absent(text)
