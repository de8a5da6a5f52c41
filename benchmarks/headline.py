"""Measure the first run, a folder, the peers and a busy machine, for docs/speed.md.

    python benchmarks/headline.py DATA WORK [ROW...]

DATA holds everyday/. WORK is a folder outside the checkout, which keeps the camera JPEGs and
OpenVINO for the next time. Run it on an idle machine. Needs GNU time.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
from measure import (
    HERE,
    ZHCAP,
    Row,
    Run,
    baseline,
    camera_photos,
    cost,
    machine,
    measure,
    row_names,
    versus,
)

from zhcap.common.arrays import unit
from zhcap.common.files import cache_dir
from zhcap.common.parallel import cores
from zhcap.encoders.graphs import prepared_graph
from zhcap.specs import SIGLIP2

PEERS = {
    "onnx_float32": "ONNX Runtime, float32",
    "torch_bfloat16": "torch, bfloat16",
    "openvino_int8": "OpenVINO, int8",
}
CALIBRATION_PHOTOS = 24


@contextmanager
def every_core_busy() -> Iterator[None]:
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(cores())]
    try:
        yield
    finally:
        for other in others:
            other.kill()
            other.wait()


class Headline:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch, self.work = options, scratch, options.work.resolve()
        self.small = sorted((options.data / "everyday" / "images").iterdir())
        # No writing is read, as in the light install.
        self.caption = [*ZHCAP, "caption", "--no-ocr", f"--model={options.model}"]
        self.camera = camera_photos(self.small[: options.photos], self.work / "camera")
        self.sample = self.camera[: options.sample]
        measure(*self.caption, self.small[0])  # The encoder is prepared once.

    @cached_property
    def folder_run(self) -> Run:
        return measure(*self.caption, *self.camera)

    def first_run(self) -> Iterator[Row]:
        empty = self.scratch / "empty"
        caches = {"ZHCAP_CACHE": str(empty / "zhcap"), "HF_HOME": str(empty / "hub")}
        first = HERE / "parts.py", "first_run", self.options.model, self.small[0]
        fetched = json.loads(measure(sys.executable, *first, **caches).output)["fetched"]
        kept = int(measure("du", "-sb", empty).output.split()[0]) / 1e6
        yield (
            "Fetched for a first caption; kept on disk",
            f"{fetched:.0f} MB; {kept:.0f} MB",
            "",
            "",
        )

    def cold(self) -> Iterator[Row]:
        ours = measure(*self.caption, self.camera[0], repeat=5)
        plain = baseline("siglip", self.camera[0], repeat=self.options.repeat)
        yield versus("One camera JPEG, cold start", ours, plain)

    def folder(self) -> Iterator[Row]:
        plain = baseline("siglip", *self.sample)
        whole = self._extended(plain, float(plain.output))
        yield versus(f"{len(self.camera)} camera JPEGs", self.folder_run, whole)

    def detailed(self) -> Iterator[Row]:
        run = measure(*self.caption, "--detailed", *self.camera)
        share = f"{run.seconds / self.folder_run.seconds:.2f}× the time"
        yield "The same with `--detailed`, against without", cost(run), cost(self.folder_run), share

    def peers(self) -> Iterator[Row]:
        graph = prepared_graph(SIGLIP2, "float32")
        how = {"openvino_int8": self._openvino(graph)}
        figures = {}
        for name in (*PEERS, "zhcap_int8"):
            python, weights = how.get(name, (sys.executable, graph))
            run = measure(python, HERE / "peers.py", name, weights, *self.sample)
            own = figures[name] = json.loads(run.output)
            if name in PEERS:
                whole = self._extended(run, own["decoding"] + own["network"])
                yield versus(f"The folder, against {PEERS[name]}", self.folder_run, whole)
        exact = unit(np.array(figures["onnx_float32"]["embeddings"]))

        def network(name: str) -> str:
            cosine = (unit(np.array(figures[name]["embeddings"])) * exact).sum(1).mean()
            return f"{1000 * figures[name]['network']:.0f} ms, cosine {cosine:.3f}"

        for name, label in PEERS.items():
            gain = f"{figures[name]['network'] / figures['zhcap_int8']['network']:.1f}×"
            yield f"The network alone, against {label}", network("zhcap_int8"), network(name), gain

    def busy(self) -> Iterator[Row]:
        toy, album = self.scratch / "toy", self.scratch / "album"
        measure(*ZHCAP, "data", "toy", toy)
        measure(*ZHCAP, "prepare", f"--model={self.options.model}")
        album.mkdir()
        for photo in self.sample:
            (album / photo.name).symlink_to(photo)
        jobs = {
            "Training on the toy set": lambda out: [*ZHCAP, "train", "--data", toy, "--out", out],
            f"Captioning {len(self.sample)} photos": lambda _: [*self.caption, album],
            "Indexing them": lambda out: [
                *ZHCAP,
                "index",
                album,
                "--index",
                out,
                f"--model={self.options.model}",
            ],
        }

        def timed(job) -> Run:
            fresh = Path(tempfile.mkdtemp(dir=self.scratch))
            (fresh / "encoders").symlink_to(cache_dir("encoders"))
            return measure(*job(fresh / "out"), ZHCAP_CACHE=str(fresh))

        for work, job in jobs.items():
            idle = timed(job)
            with every_core_busy():
                busy = timed(job)
            share = f"{busy.seconds / idle.seconds:.1f}× the time"
            yield f"{work} with every core busy, against idle", cost(busy), cost(idle), share

    def install(self) -> Iterator[Row]:
        light = self.scratch / "light"
        measure(sys.executable, "-m", "venv", light)
        measure(light / "bin" / "pip", "install", HERE.parent, PYTHONPATH="")
        measure(light / "bin" / "zhcap", "caption", "--model=builtin", self.small[0], PYTHONPATH="")
        size = measure("du", "-sm", light).output.split()[0]
        yield "The light install, on disk", f"{size} MB", "", ""

    def _extended(self, run: Run, each: float) -> Run:
        """A baseline's run on the sample, and the rest of the folder at its steady rate."""
        return run._replace(seconds=run.seconds + each * (len(self.camera) - len(self.sample)))

    def _openvino(self, graph: Path) -> tuple[Path, Path]:
        python, weights = self.work / "openvino" / "bin" / "python", self.work / "siglip2-int8.xml"
        if not weights.exists():
            if not python.exists():
                measure(sys.executable, "-m", "venv", python.parents[1])
                measure(python, "-m", "pip", "install", "openvino", "nncf", "pillow")
            # Without this package, neither reports its use.
            pip = sys.executable, "-m", "pip", "--python", python
            measure(*pip, "uninstall", "-y", "openvino-telemetry")
            calibration = self.small[-CALIBRATION_PHOTOS:]
            measure(python, HERE / "peers.py", "quantize", graph, weights, *calibration)
        return python, weights


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("rows", nargs="*", help=f"Some of: {', '.join(row_names(Headline))}.")
    parser.add_argument("--model", default="builtin")
    parser.add_argument("--photos", type=int, default=300)
    parser.add_argument("--sample", type=int, default=40, help="How many the baselines run.")
    parser.add_argument("--repeat", type=int, default=3, help="Of the baseline's cold start.")
    options = parser.parse_intermixed_args()
    print(f"{machine()}\n\n| Work | zhcap | Baseline | Gain |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        headline = Headline(options, Path(folder))
        for name in options.rows or row_names(Headline):
            for row in getattr(headline, name)():
                print(f"| {' | '.join(row)} |", flush=True)
