"""Time `zhcap serve --folder` on a large folder, in Chromium.

    python benchmarks/reviewing.py PHOTOS [--photos 10000] [--model builtin]

The folder holds links to 20 camera JPEGs made from PHOTOS, and half of them have a text sidecar.
The model is describing the others throughout. Run it on an idle machine.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from measure import camera_photos, machine, served
from playwright.sync_api import Page, sync_playwright

PARTS = 5  # Of the list, after each of which memory is reported.
SCREEN_HAS = """selector => {
    const inView = (tile) => tile.getBoundingClientRect().top < innerHeight;
    const tiles = [...document.querySelectorAll("#grid li")].filter(inView);
    return tiles.length && tiles.every((tile) => tile.querySelector(selector));
}"""
SCROLL = """async ([pixels, frames]) => {
    const times = [];
    while (times.length < frames) {
        times.push(await new Promise(requestAnimationFrame));
        scrollBy(0, pixels);
    }
    return times;
}"""


def make_folder(sources: list[Path], scratch: Path, count: int) -> Path:
    photos, folder = camera_photos(sources, scratch / "camera"), scratch / "folder"
    folder.mkdir()
    for number in range(count):
        os.link(photos[number % len(photos)], folder / f"{number:06}.jpg")
        if number % 2:
            (folder / f"{number:06}.txt").write_text(f"第{number}张照片里有一只猫。\n", "utf-8")
    return folder


def measures(page: Page, url: str, server: psutil.Process) -> Iterator[tuple[str, str]]:
    def since(start: float) -> str:
        return f"{time.perf_counter() - start:.2f} s"

    start = time.perf_counter()
    page.goto(url)
    page.wait_for_function(SCREEN_HAS, arg=".name:not(:empty)")
    yield "First screen, with names and sidecars' captions", since(start)
    page.wait_for_function(SCREEN_HAS, arg="img[src]")
    yield "With every thumbnail", since(start)

    gaps = np.diff(page.evaluate(SCROLL, [25, 300]))
    frames = "{:.0f} and {:.0f} ms".format(*np.percentile(gaps, [50, 95]))
    yield "A frame while scrolling 25 pixels a frame: median and 95th percentile", frames

    devtools, memory = page.context.new_cdp_session(page), []
    height = page.evaluate("document.body.scrollHeight")
    for _ in range(PARTS):
        page.evaluate(SCROLL, [height / PARTS / 200, 200])
        page.wait_for_function(SCREEN_HAS, arg="img[src]")
        devtools.send("HeapProfiler.collectGarbage")
        heap = devtools.send("Runtime.getHeapUsage")["usedSize"]
        memory.append((f"{heap / 2**20:.1f}", f"{server.memory_info().rss / 2**20:.0f}"))
    for name, figures in zip(
        ("The page's heap", "The server's"), zip(*memory, strict=True), strict=True
    ):
        yield f"{name} after each fifth of the list, MB", ", ".join(figures)

    start = time.perf_counter()
    page.select_option("[name=order]", "least_confident")
    page.wait_for_selector("#listed")
    yield "Sorting by confidence", since(start)

    page.locator("#grid button").first.click()
    page.wait_for_selector(".alternatives li")
    page.wait_for_timeout(500)
    start = time.perf_counter()
    page.keyboard.press("Enter")
    page.wait_for_selector(".place:text-matches('^2 /')")
    yield "Accepting a photo", since(start)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=10_000)
    parser.add_argument("--model", default="builtin")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = make_folder(sorted(given.folder.glob("*.jpg"))[:20], Path(scratch), given.photos)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800}, bypass_csp=True)
        page.set_default_timeout(120_000)
        print(f"{machine()}; {given.photos:,} photos\n\n| Measure | Result |\n|---|---|")
        start = time.perf_counter()
        with served("--folder", folder, "--model", given.model) as (url, server):
            print(f"| From the command to its address | {time.perf_counter() - start:.2f} s |")
            for name, result in measures(page, url, server):
                print(f"| {name} | {result} |", flush=True)


if __name__ == "__main__":
    main()
