"""Make docs/page.jpg: the grid and the editor, on a copy of a folder of ten photos.

    python tools/screenshot_page.py PHOTOS

The manual's are scikit-image's coffee, chelsea, rocket, camera, astronaut, hubble_deep_field,
coins, gravel, brick and horse, as JPEGs in that order.
"""

import io
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

TARGET = Path(__file__).parent.parent / "docs" / "page.jpg"
SETTLE_MS = 2000


def views(page: Page) -> list[Image.Image]:
    page.wait_for_selector("#grid .confidence:visible")
    page.wait_for_selector("#describing", state="hidden")
    page.locator("#grid button").first.press("Enter")
    shots = []
    for key in ("Enter", "Escape"):  # Accept the first photo, and close the second.
        page.wait_for_timeout(SETTLE_MS)
        page.keyboard.press(key)
        page.wait_for_timeout(SETTLE_MS)
        shots.insert(0, Image.open(io.BytesIO(page.screenshot())))
    return shots


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = shutil.copytree(sys.argv[1], Path(scratch, "photos"))
        serve = [sys.executable, "-m", "zhcap", "serve", "--port=0", f"--folder={folder}"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 715}, locale="en")
        with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
            try:
                page.goto(next(m[0] for n in server.stderr if (m := re.search(r"http://\S+", n))))
                grid, editor = views(page)
            finally:
                server.terminate()
    picture = Image.new("RGB", (grid.width, grid.height + editor.height))
    picture.paste(grid)
    picture.paste(editor, (0, grid.height))
    picture.save(TARGET, quality=80, optimize=True)


if __name__ == "__main__":
    main()
