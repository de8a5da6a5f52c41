import json
import shutil
from pathlib import Path

import pytest
from conftest import ROOT
from in_process import call
from PIL import Image

HOSTILE = '<img src=x onerror="document.title=1">$body</main>'
REFERENCES = {
    "猫.jpg": ["一只猫在沙发上睡觉。"],
    '"b<i>.png': ["两个男人在打篮球。"],
    "absent.jpg": ["女孩在海边玩耍。", HOSTILE],
}
OLD = {"猫.jpg": "一只猫在沙发上睡觉。", '"b<i>.png': HOSTILE, "absent.jpg": "女孩在跑。"}
NEW = OLD | {"猫.jpg": "一只猫。", "absent.jpg": "女孩在海边。"}


@pytest.fixture
def score():
    Path("photos").mkdir()
    exif = Image.Exif()
    exif[0x010F], exif[0x0112] = "a private camera", 6
    Image.open(ROOT / "docs" / "cat.jpg").resize((1024, 512)).save("photos/猫.jpg", exif=exif)
    Image.new("RGBA", (30, 20), "red").save('photos/"b<i>.png')
    for name, captions in {"refs": REFERENCES, "old": OLD, "new": NEW}.items():
        Path(f"{name}.json").write_text(json.dumps(captions))
    return lambda *more, **how: call("score", "old.json", *more, "--refs=refs.json", **how)


def opened(browser, file):
    page, requests = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path(file).resolve().as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    return page


def gallery(page, title):
    return page.locator(f"section:has(h2:text('{title}')) h3").all_inner_texts()


def test_the_report_shows_the_scores_and_examples_and_needs_no_other_file(score, browser):
    done = score("new.json", "--report=r.html", "--json", "--characters", "--human-ceiling")
    assert "lacks 1 of its photos" in done.stderr
    shutil.rmtree("photos")
    page = opened(browser, "r.html")

    cells = page.locator("tr:has(th:text-is('CIDEr'))").first.locator("td").all_inner_texts()
    for cell, result in zip(cells, json.loads(done.stdout), strict=False):
        low, high = result["intervals"]["cider"]
        assert cell.startswith(f"{result['cider']:.1f} ({low:.1f}–{high:.1f})")
        assert "per_photo" not in result
    assert "p=" in cells[1]
    assert gallery(page, "Best") == ["猫.jpg", "absent.jpg"]
    assert gallery(page, "Worst") == ['"b<i>.png']
    assert (gallery(page, "is better"), gallery(page, "is worse")) == (["absent.jpg"], ["猫.jpg"])

    for card, name in enumerate(["猫.jpg", "absent.jpg", '"b<i>.png']):
        texts = page.locator("article").nth(card).locator("[lang=zh]").all_inner_texts()
        assert texts == [OLD[name], NEW[name], *REFERENCES[name]]
    sizes = page.evaluate("[...document.images].map(i => [i.naturalWidth, i.naturalHeight])")
    assert sizes == [[128, 256], [30, 20], [128, 256]]
    assert page.evaluate("document.documentElement.scrollWidth") == 375

    session = page.context.new_cdp_session(page)
    root = session.send("DOM.getDocument")["root"]["nodeId"]
    session.send("CSS.enable")
    caption = session.send("DOM.querySelector", {"nodeId": root, "selector": "[lang=zh]"})
    fonts = session.send("CSS.getPlatformFontsForNode", caption)["fonts"]
    assert [font["isCustomFont"] for font in fonts] == [True]


def test_evaluate_reports_a_bounded_number_of_photos(toy, toy_model, browser):
    flags = "--model", toy_model, "--data", toy, "--report=r.html", "--json"
    photos = json.loads(call("evaluate", *flags).stdout)["images"]
    page = opened(browser, "r.html")
    assert page.locator("article img").count() == min(photos, 24)
    assert page.get_by_text("Keyword mAP").count() == 1


def test_a_report_replaces_nothing_unasked(score):
    Path("r.html").write_text("mine")
    assert "already exists" in score("--report=r.html", status=1).stderr
    score("--report=r.html", "--per-photo=./r.html", "--overwrite", status=2)
    assert Path("r.html").read_text() == "mine"


def test_one_photo_is_ranked_without_cider(score):
    Path("old.json").write_text(json.dumps({"猫.jpg": "一只猫。"}))
    score("--subset", "--report=r.html", "--images=photos")
    assert "By ROUGE-L" in Path("r.html").read_text("utf-8")
