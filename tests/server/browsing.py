"""What the tests in Chromium share."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=30_000)


@contextmanager
def visiting(browser, url, **device):
    """Whatever a test does, the page calls no other host, and no script fails or is injected."""
    with browser.new_context(locale="en", **device) as context:
        page, requests, faults = context.new_page(), [], []
        context.on("request", lambda request: requests.append(request.url))
        context.on("weberror", lambda fault: faults.append(fault.error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.goto(url)
        yield page
        assert not page.locator("[onerror]").count()
    assert not faults
    assert all(each.startswith((url.partition("#")[0], "data:", "blob:")) for each in requests)


def tab_to(page, target):
    target.wait_for()
    for _ in range(60):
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


def compose(page, pinyin, word):
    """As an input method does: it takes the Enter that picks the word."""
    devtools = page.context.new_cdp_session(page)
    devtools.send(
        "Input.imeSetComposition", {"text": pinyin, "selectionStart": 0, "selectionEnd": 0}
    )
    page.keyboard.press("Enter")
    devtools.send("Input.insertText", {"text": word})


def drop_from_disk(page, *paths):
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 99, "y": 99, "data": data})
