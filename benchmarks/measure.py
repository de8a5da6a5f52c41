"""Time whole processes, and make the photos that they work on."""

import inspect
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from PIL import Image, ImageChops

ZHCAP = [str(Path(sys.executable).with_name("zhcap"))]
HERE = Path(__file__).parent
# As it was before `import zhcap` set its defaults, which are not the baselines'.
_ENVIRONMENT = dict(os.environ)
Row = tuple[str, str, str, str]


class Run(NamedTuple):
    seconds: float
    megabytes: float  # Peak resident memory.
    output: str


def measure(*command: object, repeat: int = 1, **environment: str) -> Run:
    """The run with the median time."""
    runs = []
    for _ in range(repeat):
        with tempfile.NamedTemporaryFile("r") as usage:
            # GNU time starts the child from a small process, so none of our memory is counted.
            timed = ["time", "-f", "%M", "-o", usage.name, *map(str, command)]
            started = time.perf_counter()
            done = subprocess.run(
                timed, capture_output=True, text=True, env=_ENVIRONMENT | environment
            )
            seconds = time.perf_counter() - started
            if done.returncode:
                sys.exit(f"{' '.join(timed[5:])} failed:\n{done.stderr[-2000:]}")
            runs.append(Run(seconds, int(usage.read()) / 1024, done.stdout))
    return sorted(runs)[repeat // 2]


@contextmanager
def served(*options: object) -> Iterator[tuple[str, psutil.Process]]:
    """`zhcap serve` on a free port: its address and its process."""
    serve = [*ZHCAP, "serve", "--port", "0", *map(str, options)]
    with psutil.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield (
                next(m[0] for line in server.stderr if (m := re.search(r"http://\S+", line))),
                server,
            )
        finally:
            server.terminate()


def baseline(name: str, *arguments: object, repeat: int = 1) -> Run:
    return measure(sys.executable, HERE / "baselines.py", name, *arguments, repeat=repeat)


def cost(run: Run) -> str:
    return f"{run.seconds:.2f} s, {run.megabytes:,.0f} MB"


def versus(work: str, ours: Run, theirs: Run) -> Row:
    return work, cost(ours), cost(theirs), f"{theirs.seconds / ours.seconds:.1f}×"


def row_names(benchmarks: type) -> list[str]:
    return [name for name, row in vars(benchmarks).items() if inspect.isgeneratorfunction(row)]


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {
        key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)
    }
    features = [
        f for f in ("avx2", "avx512_vnni", "avx512_bf16") if f in facts.get("flags", "").split()
    ]
    name = facts.get("model name", platform.machine())
    return f"{name}, {os.cpu_count()} cores, {' '.join(features)}"


def camera_photos(sources: list[Path], folder: Path) -> list[Path]:
    """12-megapixel JPEGs of a camera's file size: real photos, enlarged, with sensor noise."""
    folder.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng().normal(0, 4, (3000, 4000, 1)).clip(-12, 12) + 12
    grain = Image.fromarray(noise.astype(np.uint8).repeat(3, 2))

    def enlarge(source: Path) -> None:
        enlarged = Image.open(source).convert("RGB").resize(grain.size, Image.Resampling.BILINEAR)
        ImageChops.add(enlarged, grain, offset=-12).save(folder / source.name, quality=90)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(enlarge, [each for each in sources if not (folder / each.name).exists()]))
    return [folder / source.name for source in sources]
