import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhcap.data.entries import Columns
from zhcap.data.reader import read_captions
from zhcap.errors import DataError

PAIRS = [("a.jpg", "一只狗，在草地上奔跑。"), ("猫 1.png", "一只猫在睡觉")]
(A, DOG), (B, CAT) = PAIRS


def read(content, name="captions.txt", encoding="utf-8", **columns):
    text = content if isinstance(content, str) else json.dumps(content)
    Path(name).write_bytes(text.encode(encoding))
    return [(entry.photo, entry.text) for entry in read_captions(Path(name), Columns(**columns))]


@pytest.mark.parametrize(
    "content",
    [
        f"{A}#zhc#0 {DOG}\n\n{B}#zhc#0 {CAT}\n",
        f"{A}#0\t{DOG}\n{B}#0\t{CAT}",
        f"{A}\t{DOG}\n{B}\t{CAT}",
        f"1,{DOG},{A}\n2,{CAT},{B}",
        f"图片，描述\n{A}，{DOG}\n{B}，{CAT}",
        f"sep=;\n序号;图片名称;中文描述;备注\n1;{A};{DOG};好\n2;{B};{CAT};",
        f'{{"file_name": "{A}", "text": "{DOG}"}}\n{{"image": "{B}", "caption": "{CAT}"}}',
        [{"url": "x", "image_id": A, "caption": [DOG]}, {"image_id": B, "caption": CAT}],
        {A: [DOG], B: CAT},
        {
            "images": [{"id": 1, "file_name": A}, {"id": 2, "file_name": B}],
            "annotations": [
                {"image_id": 1, "id": 5, "caption": DOG},
                {"image_id": 2, "id": 5, "caption": CAT},
            ],
        },
        {
            "images": [
                {"filename": n, "split": "restval", "sentences": [{"raw": t}]} for n, t in PAIRS
            ]
        },
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_every_format_gives_the_same_captions(content, encoding):
    assert read(content, encoding=encoding) == PAIRS


@given(
    st.sampled_from(["utf-8", "utf-8-sig", "gbk", "utf-16"]),
    st.sampled_from(",;\t"),
    st.sampled_from(
        [("image", "caption"), ("File Name", "CAPTION"), ("文件名", "描述"), ("图片", "说明")]
    ),
    st.sampled_from([[], [["照片描述表"]], [["导出, 2020", ""], []]]),
    st.sampled_from(["\n", "\r\n"]),
    st.lists(
        st.text('狗猫在跑草地上，,;"\n3T', min_size=1).map(lambda t: f"一只{t}。"),
        min_size=1,
        max_size=4,
    ),
    st.booleans(),
)
def test_tables_as_people_save_them(encoding, separator, header, title, ending, texts, swapped):
    pairs = [(f"照片{n}.JPG", text) for n, text in enumerate(texts)]
    rows = [row[::-1] if swapped else row for row in (header, ("", ""), *pairs, ())]
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator=ending).writerows(title + rows)
    assert read(stream.getvalue(), "t.csv", encoding) == pairs


def test_a_workbook_with_a_title_numbers_and_several_caption_columns():
    book = openpyxl.Workbook()
    for row in (
        ["标注"],
        [],
        ["图片编号", "描述1", "描述2"],
        [17, DOG, CAT],
        [],
        [18, CAT, None],
        [None, DOG],
    ):
        book.active.append(row)
    book.active.merge_cells("A6:A7")
    book.create_sheet("空")
    book.save("t.XLSX")
    assert [(e.photo, e.text) for e in read_captions(Path("t.XLSX"))] == [
        ("17", DOG),
        ("17", CAT),
        ("18", CAT),
        ("18", DOG),
    ]


def test_parts_of_speech_are_dropped():
    assert read("a#0 一:m 只:q 狗:n\n") == [("a", "一 只 狗")]


def test_sentences_alone():
    assert read(f"{DOG}\n\n{CAT}\n") == read(f"句子\n{DOG}\n{CAT}") == [("", DOG), ("", CAT)]


@pytest.mark.parametrize("header", ["image,caption,描述", "image,甲,乙"])
def test_ambiguous_columns_name_the_flag_that_settles_them(header):
    content = f"{header}\n{A},{CAT},{DOG}\n"
    with pytest.raises(DataError, match="--caption-column"):
        read(content)
    assert read(content, caption="3") == read(content, caption=header.split(",")[2]) == [(A, DOG)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no captions"),
        ('{"image": "a", "caption": "狗"}\n{"image": ', "line 2"),
        ("[" * 5000, "nested too deeply"),
        (f'image,caption\n{A},"{DOG}\n{B},{CAT}\n', "quotation mark"),
        (f"image,caption,split\n{A},{CAT},holdout", "'holdout' is not a split"),
        (f"image,caption,split\n{A},狗,猫,train", "row 2 has more cells"),
        (f"image,caption\n{A},{'狗' * 2001}", "over 2,000 characters"),
        ([{"image": A, "caption": 3}], "unknown shape"),
    ],
)
def test_bad_files_name_their_fault(content, message):
    with pytest.raises(DataError, match=message):
        read(content)
