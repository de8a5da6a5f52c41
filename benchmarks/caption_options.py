"""Time the captioner's options through the command, Python and HTTP, at a size and ten times it.

python benchmarks/caption_options.py PHOTOS [COUNT [MODEL]]
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
from measure import ZHCAP, machine, measure, served
from parts import seconds

import zhcap

CLIENTS = 8
OPTIONS = {
    "": {},
    "--detailed": {"detailed": True},
    "--name=小明": {"name": ["小明"]},
    "--include=草地": {"include": ["草地"]},
}


def main(folder: str, count: str = "10", model: str = "builtin") -> None:
    photos, sizes = sorted(Path(folder).glob("*.jpg")), (int(count), 10 * int(count))
    captioner = zhcap.load(model)
    captioner.caption(photos[0])
    print(f"{machine()}; seconds for {sizes[0]} and {sizes[1]} photos\n")
    print("| Option | Command | Python | HTTP |\n|---|---|---|---|")
    with (
        served("--model", model) as (url, _),
        httpx.Client(base_url=url, timeout=300, trust_env=False) as client,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):

        def post(fields: dict, photo: Path) -> None:
            files = {"image": (photo.name, photo.read_bytes())}
            client.post("/api/caption", data=fields, files=files).raise_for_status()

        def command(flag: str, some: list[Path]) -> None:
            measure(*ZHCAP, "caption", "--model", model, *flag.split(), *some)

        def python(flag: str, some: list[Path]) -> None:
            captioner.caption(some, **OPTIONS[flag])

        def http(flag: str, some: list[Path]) -> None:
            list(pool.map(partial(post, OPTIONS[flag]), some))

        for flag in OPTIONS:
            cells = [
                "; ".join(f"{seconds(partial(way, flag, photos[:size])):.2f}" for size in sizes)
                for way in (command, python, http)
            ]
            print(f"| {f'`{flag}`' if flag else 'None'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
