"""Reviewing a folder in Chromium, through to training on the result."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from browsing import compose, enter, visiting
from playwright.sync_api import expect
from serving import CAT, MARKUP, builtin, contents, serving

import zhcap
from zhcap.data.dataset import load_dataset

GLANCE_MS = 400  # The editor takes a quicker Enter for the second of two.


@pytest.fixture
def folder(tmp_path, photos):
    (folder := tmp_path / "相册").mkdir()
    for photo in [*photos[:3], CAT]:
        shutil.copy(photo, folder)
    (folder / "00.txt").write_text(f"湖边的塔{MARKUP}", "utf-8")
    return folder


@pytest.fixture
def page(browser, folder):
    with (
        serving(folder=folder, token="key") as (_, listener),
        visiting(browser, f"{listener.url}#token=key") as page,
    ):
        expect(page.locator("#grid .confidence:visible")).to_have_count(3)
        yield page


def accept(page, then):
    page.wait_for_timeout(GLANCE_MS)
    page.keyboard.press("Enter")
    expect(page.locator("#editor .place")).to_have_text(then)


def test_from_a_folder_to_a_trained_model_by_keyboard_alone(page, folder):
    field, note, before = page.locator("#edited"), page.locator("#editor .saving"), contents(folder)
    expect(page.locator("#grid .text").first).to_have_text(f"湖边的塔{MARKUP}")
    expect(page.locator("#grid img[src]")).to_have_count(4)
    enter(page, page.locator("#grid button").first)
    page.keyboard.press("Enter")  # The second of two accepts nothing.
    page.keyboard.press("Alt+ArrowDown")
    expect(note).to_contain_text("not yet in the folder")
    page.keyboard.press("PageUp")
    expect(field).to_have_value(f"湖边的塔{MARKUP}")
    assert contents(folder) == before

    page.wait_for_timeout(GLANCE_MS)
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text("湖边的")
    compose(page, "foxiangge", "佛香阁")
    expect(note).to_have_text("Saved to the folder")
    expect(page.locator("#editor .place")).to_have_text("1 / 4")
    assert (folder / "00.txt").read_text("utf-8") == "湖边的佛香阁\n"
    enter(page, page.get_by_label("Add a keyword"), "暑假，打错了")
    page.keyboard.press("Backspace")
    accept(page, "2 / 4")
    page.keyboard.press("Alt+2")
    second = page.locator(".alternatives span").nth(1).text_content()
    accept(page, "3 / 4")
    third = field.input_value()
    accept(page, "4 / 4")
    page.keyboard.press("Escape")
    expect(page.locator("#grid button").last).to_be_focused()
    expect(page.locator("#checked-count")).to_have_text("3 of 4 checked")

    examples = load_dataset(folder).examples
    assert [example.captions for example in examples] == [["湖边的佛香阁"], [second], [third]]
    assert examples[0].tags[-1] == "暑假"
    trained = zhcap.train(folder, init="builtin", out="run", settings={"train.epochs": 1})
    assert "佛香阁" in Path(trained.model, "model.json").read_text("utf-8")


def test_filters_a_change_to_many_and_its_undoing(page, folder):
    names, before = page.locator("#grid .name"), contents(folder)
    page.get_by_label("Order").select_option(label="Least confident first")
    expect(names.last).to_have_text("00.jpg")  # It has no confidence.
    figures = [int(t[:-1]) for t in page.locator("#grid .confidence:visible").all_text_contents()]
    assert figures == sorted(figures)
    page.get_by_label("Traditional characters").check()
    expect(page.locator("#grid .text").last).to_contain_text("湖邊")
    page.keyboard.press("Tab")
    page.keyboard.press("/")
    page.keyboard.insert_text("湖边的塔")
    expect(names).to_have_text(["00.jpg"])
    page.reload()
    expect(names).to_have_text(["00.jpg"])

    page.get_by_role("button", name="Edit many").click()
    page.get_by_role("textbox", name="Find").fill("的塔")
    page.get_by_label("Replace with").fill("的亭子")
    expect(page.locator(".examples del")).to_have_text(["塔"])
    expect(page.locator(".examples ins")).to_have_text(["亭子"])
    assert contents(folder) == before
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#grid .text")).to_contain_text("湖邊的亭子")
    assert contents(folder) == before | {"00.txt": f"湖边的亭子{MARKUP}\n".encode()}
    page.reload()
    page.get_by_role("button", name="Undo the last change").click()
    expect(page.locator("#review-note")).to_have_text("Photos put back: 1.")
    assert contents(folder) == before

    page.get_by_label("Filter by word").fill("")
    expect(names).to_have_count(4)
    page.get_by_role("button", name="Edit many").click()
    page.get_by_role("radio", name="Add keyword").check()
    page.get_by_role("textbox", name="Keyword").fill("假期")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#review-note")).to_have_text("Photos changed: 4.")
    page.get_by_role("radio", name="Checked").check()
    expect(page.get_by_text("No photo passes")).to_be_visible()
    page.get_by_role("radio", name="To check").check()
    page.get_by_label("Filter by keyword").fill("假期")
    expect(names).to_have_count(4)


def test_an_edit_outlasts_a_stopped_server_and_asks_about_a_changed_file(browser, folder):
    with ExitStack() as first, ExitStack() as rest:
        client, listener = first.enter_context(serving(folder=folder))
        page = rest.enter_context(visiting(browser, listener.url))
        field, note = page.locator("#edited"), page.locator("#editor .saving")
        page.locator("#grid button").first.click()
        expect(field).to_have_value(re.compile("湖边"))
        first.close()
        field.fill("我写的")
        expect(page.get_by_text("The server cannot be reached")).to_be_visible()
        (folder / "00.txt").write_text("别人写的", "utf-8")
        page.goto("about:blank")

        rest.enter_context(serving(folder=folder, port=client.base_url.port))
        page.goto(listener.url)
        page.get_by_role("button", name="1 not saved").click()
        expect(note).to_contain_text("changed meanwhile")
        expect(field).to_have_value("我写的")
        expect(page.locator(".conflict")).to_contain_text("别人写的")
        assert (folder / "00.txt").read_text("utf-8") == "别人写的"
        page.get_by_role("button", name="Replace it with mine").click()
        expect(note).to_have_text("Saved to the folder")
        assert (folder / "00.txt").read_text("utf-8") == "我写的\n"

        field.fill("长" * 2001)
        expect(note).to_contain_text("Not saved: a caption has at most 2000")
        with page.expect_response(lambda response: "/photos/" in response.url and response.ok):
            page.get_by_role("button", name="Revert").click()
        assert (folder / "00.txt").read_text("utf-8") == "别人写的\n"


def test_a_large_folder_has_few_tiles_even_on_a_phone(browser, tmp_path):
    for number in range(2000):
        (tmp_path / f"{number:04}.jpg").touch()
    with (
        serving(folder=tmp_path) as (_, listener),
        visiting(browser, listener.url, viewport={"width": 390, "height": 800}) as page,
    ):
        page.locator("#grid button").first.press("End")
        last = page.locator("#grid button").last
        expect(last).to_contain_text("1999.jpg")
        expect(last).to_contain_text("the file is empty")
        expect(last).to_be_in_viewport()
        assert page.locator("#grid li").count() < 20
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        page.set_viewport_size({"width": 1280, "height": 800})
        expect(last).to_be_in_viewport()


def test_the_page_asks_for_detail_and_names(browser, tmp_path):
    if not builtin().models[0].manifest.tagger:
        pytest.skip("the built-in model does not copy keywords")
    shutil.copy(CAT, tmp_path)
    (detailed,) = builtin().caption(CAT, detailed=True)
    with (
        serving(folder=tmp_path, detailed=True) as (_, listener),
        visiting(browser, listener.url) as page,
    ):
        expect(page.locator("#grid .text")).to_have_text(
            builtin().caption(CAT, detailed=True, n_best=3)[0].caption
        )
        page.locator("#grid button").click()
        page.get_by_text("Ask the model for another").click()
        enter(page, page.get_by_role("textbox", name="Name"), "咪咪")
        expect(page.locator(".alternatives span").first).to_contain_text("咪咪")
        page.keyboard.press("Escape")

        page.get_by_role("button", name="Caption and search").click()
        page.get_by_label("Longer captions for new photos").check()
        page.locator("#files").set_input_files(CAT)
        expect(page.locator(".caption")).to_have_text(detailed.caption)
        page.get_by_role("checkbox", name="Detailed").uncheck()
        enter(page, page.get_by_role("textbox", name="Name"), "咪咪")
        expect(page.locator(".caption")).to_contain_text("咪咪")
