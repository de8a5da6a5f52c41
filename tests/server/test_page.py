"""Captioning and search on the web page, in Chromium."""

import io
import os
import re
import shutil
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from browsing import compose, drop_from_disk, enter, visiting
from PIL import Image
from playwright.sync_api import expect
from serving import CAT, MARKUP, indexed_album, serving
from signs import shop_sign

import zhcap
from zhcap.data.dataset import load_dataset
from zhcap.server import limits, listening

TOKEN = "a+b&c"
CAT_WIDTH = Image.open(CAT).width
SEND = """([kind, bytes, name]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], name));
    const how = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
    document.body.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, how));
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(indexed_album(tmp_path_factory.mktemp("album")), token=TOKEN) as (_, listener):
        yield listener.url


@pytest.fixture
def page(browser, server):
    with visiting(browser, f"{server}#token={TOKEN}") as page:
        expect(page.locator("#about")).to_contain_text("builtin")
        yield page


def add_cats(page, *names):
    files = [{"name": n, "mimeType": "image/jpeg", "buffer": CAT.read_bytes()} for n in names]
    page.locator("#files").set_input_files(files)
    expect(page.locator("article[data-state=done]")).to_have_count(len(names))
    return page.get_by_label("Correct the caption")


def exported(page):
    with page.expect_download() as download:
        enter(page, page.locator("#export"))
    shutil.rmtree("corrections", ignore_errors=True)
    zipfile.ZipFile(download.value.path()).extractall()
    return load_dataset("corrections").examples


def test_from_a_photo_to_a_data_set_by_keyboard_alone(page):
    with page.expect_file_chooser() as chooser:
        enter(page, page.get_by_role("button", name="Choose photos"))
    chooser.value.set_files(CAT)
    caption, picture = page.locator(".caption"), page.locator("article img")
    expect(caption).to_contain_text("猫")

    plain = picture.screenshot()
    enter(page, page.locator(".keywords button").first)
    expect(page.locator(".keywords button").first).to_have_attribute("aria-pressed", "true")
    assert picture.screenshot() != plain

    enter(page, page.locator("article").get_by_label("Words to require"), "沙发，白色")
    expect(caption).to_contain_text("沙发")
    expect(caption).to_contain_text("白色")
    expect(page.locator("article .confidence")).to_have_text(re.compile(r"Confidence \d+%"))
    enter(page, page.get_by_label("Correct the caption"), f"一只虎斑猫{MARKUP}")
    expect(page.locator("article .saving")).to_contain_text("is saved")
    enter(page, page.locator("article").get_by_label("Words to forbid"), "猫")
    expect(page.locator(".original")).not_to_contain_text("猫")
    expect(page.get_by_label("Correct the caption")).to_have_value(f"一只虎斑猫{MARKUP}")

    page.reload()
    expect(page.get_by_label("Correct the caption")).to_have_value(f"一只虎斑猫{MARKUP}")
    expect(caption).to_have_text(f"一只虎斑猫{MARKUP}")
    (example,) = exported(page)
    assert example.captions == [f"一只虎斑猫{MARKUP}"]
    assert Image.open(example.file).size == Image.open(CAT).size


def test_what_is_typed_is_never_lost_or_cut(page):
    field, note = add_cats(page, "a.jpg"), page.locator("article .saving")
    field.fill("一只")
    compose(page, "mao", "猫")
    expect(field).to_have_value("一只猫")
    expect(note).to_contain_text("Not saved")
    page.goto(f"{page.url}page/icon.svg")
    page.go_back()
    page.reload()
    expect(field).to_have_value("一只猫")
    field.press("Enter")
    expect(note).to_contain_text("is saved")

    field.press("End")
    page.keyboard.insert_text("长" * 500)
    page.keyboard.press("Enter")
    page.locator("#export").click()
    expect(note).to_have_text("Not saved: it has 503 characters, and the limit is 500.")
    expect(page.locator("#page-note")).to_contain_text("shorten the caption of a.jpg")
    field.fill("一只猫在发呆")
    expect(note).to_contain_text("Not saved")
    page.reload()
    expect(page.locator(".caption")).to_have_text("一只猫")
    assert exported(page)[0].captions == ["一只猫在发呆"]
    expect(note).to_contain_text("is saved")


def test_removing_is_one_action_that_can_be_undone_and_tabs_agree(page):
    fields = add_cats(page, "a.jpg", "b.jpg", "c.jpg")
    enter(page, fields.nth(0), "甲")
    enter(page, fields.nth(1), "乙")
    page.get_by_role("button", name="Remove").first.dblclick()
    expect(page.locator("article h2")).to_have_text(["b.jpg", "c.jpg"])
    enter(page, page.get_by_role("button", name="Remove").first)
    page.keyboard.press("Enter")
    expect(page.locator("article h2")).to_have_text(["c.jpg"])
    page.get_by_role("button", name="Undo").first.click()
    expect(fields.first).to_have_value("甲")

    page.get_by_label("With uncorrected captions").check()
    suggested = page.locator(".caption").last.text_content()
    captions = {Path(example.name).name[0]: example.captions for example in exported(page)}
    assert captions == {"a": ["甲"], "c": [suggested]}
    page.get_by_label("With uncorrected captions").uncheck()

    other = page.context.new_page()
    other.goto(f"{page.url}#token={TOKEN}")
    enter(other, other.get_by_label("Correct the caption"), "丙")
    expect(page.locator(".caption").first).to_have_text("丙")
    other.get_by_role("button", name="Remove").click()
    expect(page.get_by_role("button", name="Export corrections (0)")).to_be_disabled()
    expect(page.locator("article h2")).to_have_text(["c.jpg"])


def test_a_dropped_folder_shows_progress_and_can_be_stopped(page, tmp_path):
    (album := tmp_path / "album" / "inner").mkdir(parents=True)
    for number in range(1, 60):
        shutil.copy(CAT, album / f"{number}.jpg")
    for name in ("0.jpg", "notes.txt", "._0.jpg"):
        (album.parent / name).write_text("words")
    held = []  # All but the first two photos' requests wait here, as on a slow machine.

    def hold(route):
        held.append(route)
        if len(held) <= 2 or len(held) == 6:
            route.continue_()

    page.route("**/api/explain", hold)
    drop_from_disk(page, album.parent)
    expect(page.locator("#queue-count")).to_have_text("2 of 60")
    expect(page.locator("article img").nth(2)).to_have_js_property("naturalWidth", CAT_WIDTH)
    enter(page, page.locator("article").nth(1).get_by_label("Words to require"), "沙发")
    expect(page.locator(".caption").nth(1)).to_contain_text("沙发")

    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#queue-stopped")).to_have_text("58 left undone")
    page.get_by_text("1 failed").click()
    expect(page.locator("#failures li")).to_contain_text("0.jpg This file cannot be described")
    assert len(held) == 6
    page.unroute("**/api/explain")
    page.locator("article").last.get_by_role("button", name="Try again").click()
    expect(page.locator("#queue-count")).to_have_text("3 of 60")


def test_dropped_and_pasted_files_on_a_phone_in_both_languages(page):
    page.set_viewport_size({"width": 320, "height": 640})
    name = f"{MARKUP}{'long' * 30}.jpg"
    page.evaluate(SEND, ["drop", list(CAT.read_bytes()), name])
    page.evaluate(SEND, ["paste", list(b"words"), "notes.jpg"])
    expect(page.locator("article h2")).to_have_text(["notes.jpg", name])
    expect(page.locator(".caption").last).to_contain_text("猫")
    expect(page.locator("article .note").first).to_contain_text("cannot be described")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320

    page.get_by_role("button", name="中文").click()
    expect(page.locator("article .note").first).to_contain_text("无法描述这个文件：它不是 JPEG")
    assert all(page.locator("[data-text]:not([data-text=''])").all_text_contents())
    for switch, cat in ((True, "貓"), (False, "猫")):
        page.get_by_label("繁体字").set_checked(switch)
        expect(page.locator(".caption").last).to_contain_text(cat)
        expect(page.locator(".keywords").last).to_contain_text(cat)
        expect(page.get_by_label("修正描述").last).to_have_value(re.compile(cat))
    page.reload()
    expect(page.locator("html")).to_have_attribute("lang", "zh-Hans")


def test_the_reasons_for_refusals_are_in_chinese_too(page):
    page.get_by_role("button", name="中文").click()
    note, blank = page.locator("article .note").first, io.BytesIO()
    Image.new("RGB", (9, 9)).save(blank, "PNG")
    files = {"是空的": b"", "不完整": CAT.read_bytes()[:9000], "空白": blank.getvalue()}
    for reason, content in files.items():
        page.evaluate(SEND, ["drop", list(content), "a.jpg"])
        expect(note).to_contain_text(reason)
    page.evaluate(SEND, ["drop", list(CAT.read_bytes()), "cat.jpg"])
    expect(page.locator(".caption").first).to_contain_text("猫")
    page.locator("article").get_by_label("不得包含的词").first.fill("狗")
    for words, reason in (
        ("狗", "“狗”不能"),
        ("甲 乙 丙 丁 戊", "指定 4 个"),
        ("长" * 21, "20 个字"),
    ):
        page.locator("article").get_by_label("必须包含的词").first.fill(words)
        page.get_by_role("button", name="重新描述").first.click()
        expect(note).to_contain_text(reason)
    page.get_by_label("搜索已索引的照片").fill("？")
    page.keyboard.press("Enter")
    expect(page.get_by_text("请描述要找的照片")).to_be_visible()


def test_a_result_says_why_it_matched_and_a_card_shows_the_writing(page):
    page.get_by_text("Narrow the search").click()
    page.get_by_label("In the folder").fill("相册")
    enter(page, page.get_by_role("searchbox"), "onerror")
    expect(page.locator("#hits .why").first).to_have_text(f"File name: {MARKUP}")
    enter(page, page.get_by_label("Date taken"), "1999")
    page.reload()
    expect(page.locator("#search-note")).to_have_text("No indexed photo fits.")
    shop_sign().save("sign.png")
    page.locator("#files").set_input_files("sign.png")
    page.get_by_text("Writing in the picture").click()
    expect(page.locator(".writing p")).to_contain_text("订餐电话13800138000")


def test_search_shows_photos_and_opens_one(page):
    expect(page.get_by_role("searchbox")).to_have_attribute("placeholder", re.compile("English"))
    enter(page, page.get_by_role("searchbox"), "a cat")
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("a cat")
    best = page.locator("#hits button").first
    expect(best).to_contain_text(MARKUP)
    expect(page.locator("#hits .badge:visible")).to_have_count(1)
    expect(best.locator("img")).to_have_js_property("naturalWidth", CAT_WIDTH)
    page.get_by_label("Traditional characters").check()
    expect(best).to_contain_text("貓")

    enter(page, best)
    page.keyboard.press("Enter")
    enter(page, page.get_by_role("dialog").get_by_label("Correct the caption"), "我的猫")
    page.keyboard.press("Escape")
    expect(page.locator("#cards .caption")).to_have_text(["我的貓"])
    expect(page.get_by_label("Correct the caption")).to_have_value("我的猫")
    best.click()
    expect(page.get_by_role("dialog").locator(".caption")).to_have_text("我的貓")
    page.keyboard.press("Escape")
    enter(page, page.get_by_role("searchbox"), "雪山下的一列火车")
    expect(page.locator("#search-note")).to_contain_text("Nothing matches well")


def test_a_double_tap_on_a_phone_opens_one_result_in_view(browser, server):
    phone = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
    with visiting(browser, f"{server}#token={TOKEN}", **phone) as page:
        enter(page, page.get_by_role("searchbox"), "一只猫")
        expect(page.locator("#hits img[src]")).to_have_count(2)
        box = page.locator("#hits button").first.bounding_box()
        for _ in range(2):
            page.touchscreen.tap(box["x"] + 50, box["y"] + 50)
        expect(page.locator("article h2")).to_have_text([f"{MARKUP}.jpg"])
        for part in ("img", ".caption"):
            expect(page.locator(f"article {part}")).to_be_in_viewport(ratio=1)
        assert page.evaluate("scrollY") == 0


def test_it_waits_out_a_full_queue(page, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_QUEUE", 0)
        with page.expect_response(lambda response: response.status == 429):
            page.locator("#files").set_input_files(CAT)
    expect(page.locator(".caption")).to_contain_text("猫")


def test_work_goes_on_through_a_restart_with_a_new_random_token(browser, monkeypatch):
    monkeypatch.setattr(listening, "is_loopback", lambda _: False)  # As with --host.
    with ExitStack() as first, ExitStack() as rest:
        client, listener = first.enter_context(serving())
        page = rest.enter_context(visiting(browser, f"{listener.url}#token={listener.token}"))
        expect(page.get_by_text("run: zhcap index FOLDER")).to_be_visible()
        assert listener.token not in page.url
        first.close()
        page.locator("#files").set_input_files(CAT)
        expect(page.get_by_text("The server cannot be reached")).to_be_visible()

        _, second = rest.enter_context(serving(port=client.base_url.port))
        field = page.get_by_label("This server needs its token").last
        expect(field).to_be_focused()
        page.keyboard.press("Escape")
        expect(field).to_be_visible()
        for wrong in (listener.token, "令牌"):
            enter(page, field, wrong)
            expect(page.get_by_role("dialog")).to_contain_text("Wrong token")
        enter(page, field, second.token)
        expect(page.locator(".caption")).to_contain_text("猫")
        expect(page.get_by_text("The server cannot be reached")).to_be_hidden()


def test_an_index_may_appear_be_rebuilt_and_lose_a_photo_while_serving(browser, photos, tmp_path):
    def index(photo):
        for old in (tmp_path / "index", album := tmp_path / "album"):
            shutil.rmtree(old, ignore_errors=True)
        album.mkdir()
        copy = shutil.copy(photo, album)
        zhcap.index_photos(album, tmp_path / "index")
        return copy

    with serving(tmp_path / "index") as (_, listener), visiting(browser, listener.url) as page:
        expect(page.get_by_text("run: zhcap index FOLDER")).to_be_visible()
        index(photos[0])
        page.evaluate("dispatchEvent(new Event('focus'))")
        enter(page, page.get_by_role("searchbox"), "一只猫")
        expect(page.locator("#hits .name")).to_have_text([photos[0].name])
        os.rename(cat := index(CAT), "away")
        page.get_by_role("button", name="中文").click()
        enter(page, page.get_by_role("searchbox"))
        expect(page.locator("#hits .name")).to_have_text([CAT.name])
        expect(page.locator("#hits .error")).to_contain_text("找不到这张照片")
        os.rename("away", cat)
        page.locator("#hits button").click()
        expect(page.locator("article .caption")).to_contain_text("猫")
