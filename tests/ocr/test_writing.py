"""Reading real pixels, by itself and as a part of captioning."""

import json
import logging
import socket
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from in_process import call
from PIL import ExifTags, Image
from signs import shop_sign, written

import zhcap
from zhcap.captioning import captioner as captioning
from zhcap.captioning import describer
from zhcap.captioning.reading import Reader, quotes_properly, with_quotes
from zhcap.keywords.lexicon import shipped_lexicon
from zhcap.keywords.slots import Slot
from zhcap.models.model import Encoded
from zhcap.ocr import reader
from zhcap.records import Keyword
from zhcap.text.vocabulary import POINTERS

CAT = ROOT / "docs" / "cat.jpg"
TEXT = ["兰州拉面", "订餐电话13800138000"]


@pytest.fixture(scope="module")
def captioner():
    return zhcap.load("builtin")


def test_reading_uses_no_network(monkeypatch):
    reader._engine.cache_clear()
    for name in ("connect", "sendto"):
        monkeypatch.setattr(socket.socket, name, lambda *_: pytest.fail("it used the network"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("it looked up a host"))
    assert [line.text for line in reader.read_lines(shop_sign())] == TEXT


def test_a_turned_photo_is_read_upright():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    shop_sign().transpose(Image.Transpose.ROTATE_90).save("turned.jpg", exif=exif)
    assert [line.text for line in reader.read_lines(Path("turned.jpg"))] == TEXT


def test_a_long_screenshot_is_read_whole_and_each_line_once():
    texts = [f"第{number}条消息" for number in range(10, 24)]
    lines = [(text, 24, (110, 30 + 272 * row)) for row, text in enumerate(texts)]
    assert [line.text for line in reader.read_lines(written((220, 3600), *lines))] == texts


@pytest.mark.parametrize("size", [(1, 1), (3, 5000), (9, 9), (2000, 12)])
def test_a_sliver_has_no_writing(size):
    assert reader.read_lines(Image.new("RGB", size, "grey")) == []


def test_a_sign_is_read_and_a_cat_is_not(captioner):
    sign, cat = captioner.caption([shop_sign(), CAT])
    assert (sign.text, cat.text) == (TEXT, None)
    assert "兰州拉面" in [keyword.word for keyword in sign.keywords[1:]]
    assert "138" not in sign.caption + str([k.word for k in sign.keywords])
    (excluded,) = captioner.caption(shop_sign(), exclude=["兰州"])
    assert "兰州" not in excluded.caption + str(excluded.keywords)


def test_the_flags_read_everything_or_nothing():
    shop_sign().save("sign.png")

    def texts(*flags):
        done = call("keywords", "sign.png", CAT, "--model=builtin", "--format=jsonl", *flags)
        return [json.loads(line).get("text") for line in done.stdout.splitlines()]

    assert texts("--ocr") == [TEXT, []]
    assert texts("--no-ocr") == [None, None]


def test_a_model_without_a_tagger_reads_on_request(toy_model):
    (sign,) = zhcap.load(toy_model).caption(shop_sign(), ocr=True)
    assert sign.text == TEXT and "兰州" not in sign.caption


def test_without_the_extra_a_run_says_once_how_to_get_it(captioner, monkeypatch, caplog):
    monkeypatch.setattr(reader, "is_installed", lambda: False)
    monkeypatch.setattr(captioning, "BATCH_SIZE", 1)
    monkeypatch.setattr(logging.getLogger("zhcap"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("zhcap"), "propagate", False)
    with caplog.at_level(logging.INFO, "zhcap"):
        captioner.caption(CAT)
        assert "[ocr]" not in caplog.text
        assert [each.text for each in captioner.caption([shop_sign()] * 2)] == [None, None]
    assert caplog.text.count('pip install ".[ocr]"') == 1


@pytest.mark.parametrize(("kind", "phrase"), [("招牌", "兰州拉面"), ("身份证", None), ("猫", None)])
def test_only_a_public_picture_of_writing_is_quoted(kind, phrase):
    lexicon = shipped_lexicon()
    tags = np.zeros((1, len(lexicon.concepts)))
    tags[0, lexicon.number[kind]] = 0.9
    (reading,) = Reader(True).read([shop_sign()], tags)
    assert reading.text == TEXT and (reading.phrase and reading.phrase.word) == phrase


def test_the_phrase_gets_a_slot_even_when_all_are_taken():
    full = [Slot(str(number), None) for number in range(len(POINTERS))]
    encoded = Encoded(*[None] * 5, slots=[full, full])
    first, second = with_quotes(encoded, [Keyword("西湖", 1), None]).slots
    assert first == [*full[:-1], Slot("“西湖”", None, required=True)] and second == full


@pytest.mark.parametrize(
    ("caption", "is_proper"),
    [("一块刻着“西湖”的石碑。", True), ("一块石碑。", True), ("一个棕色的“西湖”。", False)],
)
def test_a_quotation_must_be_called_writing(caption, is_proper):
    encoded = with_quotes(Encoded(*[None] * 5, slots=[[]]), [Keyword("西湖", 1)])
    assert quotes_properly(caption, encoded, 0) == is_proper


def test_a_phrase_with_no_proper_place_is_left_out(captioner, monkeypatch):
    def is_not_offered(caption, encoded, row):
        return not encoded.slots or all("“" not in slot.word for slot in encoded.slots[row])

    monkeypatch.setattr(describer, "quotes_properly", is_not_offered)
    _, sign = captioner.caption([CAT, shop_sign()])
    assert (
        sign.text == TEXT and sign.caption == captioner.caption(shop_sign(), ocr=False)[0].caption
    )


@pytest.mark.parametrize("flag", ["--output=photos/all.csv", "--format=xmp", "--format=sidecar"])
def test_no_other_output_nor_its_journal_holds_the_small_print(flag):
    Path("photos").mkdir()
    shop_sign().save("photos/sign.png")
    call("caption", "photos", "--model=builtin", flag)
    files = [file for file in Path("photos").iterdir() if file.suffix != ".png"]
    assert files and not any(b"13800138000" in file.read_bytes() for file in files)
