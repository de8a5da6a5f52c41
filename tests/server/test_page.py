"""The web page, in Chromium."""

import io
import zipfile

import pytest
from PIL import Image
from playwright.sync_api import expect
from serving import CAT, MARKUP, indexed_album, serving

from zhcap.data.dataset import load_dataset
from zhcap.server import limits

expect.set_options(timeout=30_000)
SEND = """([kind, bytes, name]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], name));
    const how = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
    document.body.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, how));
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(indexed_album(tmp_path_factory.mktemp("album")), token="letmein") as (_, listener):
        yield listener.url


@pytest.fixture
def page(browser, server):
    """Whatever a test does, the page calls no other host, and no script fails or is injected."""
    with browser.new_context(locale="en") as context:
        page, requests, faults = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.goto(f"{server}#token=letmein")
        expect(page.locator("footer")).to_contain_text("builtin")
        yield page
        assert not page.locator("[onerror]").count()
    assert not faults
    assert all(url.startswith((server, "data:", "blob:")) for url in requests)


def tab_to(page, target):
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}")


def enter(page, target, text=None):
    tab_to(page, target)
    if text is not None:
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def test_from_a_photo_to_a_data_set_by_keyboard_alone(page):
    with page.expect_file_chooser() as chooser:
        enter(page, page.get_by_role("button", name="Choose photos"))
    chooser.value.set_files(CAT)
    caption, picture = page.locator(".caption"), page.locator("article img")
    expect(caption).to_contain_text("猫")

    plain = picture.screenshot()
    enter(page, page.locator(".keywords button").first)
    expect(page.get_by_role("button", pressed=True)).to_contain_text("猫")
    assert picture.screenshot() != plain

    enter(page, page.get_by_label("Words to require"), "沙发，白色")
    expect(caption).to_contain_text("沙发")
    expect(caption).to_contain_text("白色")
    enter(page, page.get_by_label("Correct the caption"), f"一只虎斑猫{MARKUP}")
    expect(page.locator("article .note")).to_contain_text("saved")
    enter(page, page.get_by_label("Words to forbid"), "猫")
    expect(caption).not_to_contain_text("猫")
    expect(page.get_by_label("Correct the caption")).to_have_value(f"一只虎斑猫{MARKUP}")

    page.reload()
    expect(page.get_by_label("Correct the caption")).to_have_value(f"一只虎斑猫{MARKUP}")
    with page.expect_download() as download:
        enter(page, page.get_by_role("button", name="Export corrections (1)"))
    zipfile.ZipFile(download.value.path()).extractall()
    (example,) = load_dataset("corrections").examples
    assert example.captions == [f"一只虎斑猫{MARKUP}"]
    assert Image.open(example.file).size == Image.open(CAT).size

    page.once("dialog", lambda dialog: dialog.accept())
    enter(page, page.get_by_role("button", name="Remove"))
    expect(page.get_by_role("button", name="Export corrections (0)")).to_be_disabled()


def test_dropped_and_pasted_files_on_a_phone_in_both_languages(page):
    page.set_viewport_size({"width": 320, "height": 640})
    name = f"{MARKUP}{'long' * 30}.jpg"
    page.evaluate(SEND, ["drop", list(CAT.read_bytes()), name])
    page.evaluate(SEND, ["paste", list(b"words"), "notes.jpg"])
    expect(page.locator("article h2")).to_have_text(["notes.jpg", name])
    expect(page.locator(".caption").last).to_contain_text("猫")
    expect(page.locator("article .note").first).to_contain_text("cannot be described")
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    page.get_by_role("button", name="中文").click()
    expect(page.locator("article .note").first).to_contain_text("无法描述这个文件：它不是 JPEG")
    assert all(page.locator("[data-text]:not(.note)").all_text_contents())
    page.get_by_label("繁体字").check()
    page.get_by_role("button", name="重新描述").click()
    expect(page.locator(".caption").last).to_contain_text("貓")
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
    page.get_by_label("不得包含的词").first.fill("狗")
    for words, reason in (
        ("狗", "“狗”不能"),
        ("甲 乙 丙 丁 戊", "指定 4 个"),
        ("长" * 21, "20 个字"),
    ):
        page.get_by_label("必须包含的词").first.fill(words)
        page.get_by_role("button", name="重新描述").first.click()
        expect(note).to_contain_text(reason)
    page.get_by_label("搜索已索引的照片").fill("？")
    page.keyboard.press("Enter")
    expect(page.get_by_text("请描述要找的照片")).to_be_visible()


def test_search_shows_photos_and_opens_one(page):
    enter(page, page.get_by_role("searchbox"), "一只猫")
    best = page.locator("#hits button").first
    expect(best).to_contain_text(MARKUP)
    expect(best.locator("img")).to_have_js_property("naturalWidth", Image.open(CAT).width)
    enter(page, best)
    expect(page.locator(".caption")).to_contain_text("猫")
    enter(page, page.get_by_role("searchbox"), "雪山下的一列火车")
    expect(page.locator("#search-note")).to_contain_text("Nothing matches well")


def test_it_asks_for_the_token_and_waits_out_a_full_queue(page, monkeypatch):
    assert "letmein" not in page.url
    page.evaluate("sessionStorage.clear()")
    page.reload()
    expect(page.get_by_label("This server needs its token")).to_be_visible()
    enter(page, page.get_by_label("This server needs its token"), "letmein")
    expect(page.get_by_role("searchbox")).to_be_visible()

    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_QUEUE", 0)
        with page.expect_response(lambda response: response.status == 429):
            page.locator("#files").set_input_files(CAT)
    expect(page.locator(".caption")).to_contain_text("猫")
