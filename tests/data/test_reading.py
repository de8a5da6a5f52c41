import csv
import io
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhcap.captioning.writers import output_file, write_table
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
        ('{"a.jpg": "狗", "b.jpg": "猫", "a.jpg": "人"}', "'a.jpg' is repeated"),
        ('{"image": "a", "caption": "狗"}\n{"caption": "猫", "caption": "人"}', "is repeated"),
        ([{"image": A, "caption": "\ud83d"}], "surrogate"),
    ],
)
def test_bad_files_name_their_fault(content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_nan_as_python_writes_it_is_an_empty_value():
    nan = float("nan")
    records = [{"image": A, "caption": DOG, "score": -float("inf")}, {"image": B, "caption": nan}]
    assert read(records) == [(A, DOG), (B, "")]


@given(st.text("=+-@＝'", max_size=3))
def test_our_own_csv_reads_back_whatever_a_name_starts_with(start):
    with output_file(Path("c.csv")) as stream:
        write_table([{"image": f"{start}a.jpg", "caption": f"{start}狗"}], stream)
    assert read(Path("c.csv").read_text("utf-8")) == [(f"{start}a.jpg", f"{start}狗")]


def test_a_stray_cell_far_away_is_refused_but_a_styled_one_is_no_matter():
    book = openpyxl.Workbook()
    for row in [("文件名", "描述"), *PAIRS]:
        book.active.append(row)
    book.active["BZ1048576"].number_format = "0.00"
    book.save("t.xlsx")
    assert [(e.photo, e.text) for e in read_captions(Path("t.xlsx"))] == PAIRS
    book.active["BZ1048576"] = "x"
    book.save("t.xlsx")
    with pytest.raises(DataError, match="row 1,048,576 and column BZ"):
        read_captions(Path("t.xlsx"))
