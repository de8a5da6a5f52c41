"""Measure zhcap beside each baseline, and print the second table of docs/speed.md.

    python benchmarks/speed.py DATA CNIC [ROW...]

DATA holds flickr8k-cn/ and everyday/, and CNIC is a run of the default recipe on the first.
Run it on an idle machine. Needs GNU time.
"""

import json
import random
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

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

from zhcap.common.files import cache_dir
from zhcap.data.reader import read_captions
from zhcap.decoders import DECODERS


def rates(work: str, ours: float, theirs: float) -> Row:
    return work, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}×"


def part(name: str, *arguments: object) -> dict[str, float]:
    return json.loads(measure(sys.executable, HERE / "parts.py", name, *arguments).output)


class Benchmarks:
    def __init__(self, data: Path, cnic: Path, scratch: Path) -> None:
        self.data, self.cnic, self.scratch = data, cnic, scratch
        self.small = sorted((data / "flickr8k-cn" / "images").iterdir())
        self.caption = [*ZHCAP, "caption", "--model=builtin"]
        measure(*self.caption, self.small[0])  # The encoder is prepared once for each machine.

    @cached_property
    def camera(self) -> list[Path]:
        sources = sorted((self.data / "everyday" / "images").iterdir())[:300]
        return camera_photos(sources, self.scratch / "camera")

    @cached_property
    def folder_run(self) -> Run:
        return measure(*self.caption, self.camera[0].parent)

    def help(self) -> Iterator[Row]:
        yield "`zhcap --help`", cost(measure(*ZHCAP, "--help", repeat=7)), "", ""

    def smolvlm(self) -> Iterator[Row]:
        ours, theirs = (
            self.folder_run.seconds / 300,
            float(baseline("smolvlm", *self.camera[:3]).output),
        )
        yield (
            "A camera JPEG in a folder, against SmolVLM-256M",
            f"{ours:.3f} s",
            f"{theirs:.2f} s",
            f"{theirs / ours:.0f}×",
        )

    def limit(self) -> Iterator[Row]:
        figures, each = part("limit", *self.small[:60]), self.folder_run.seconds / 300
        best = f"{figures['int8']:.0f} int8, {figures['float32']:.0f} float32"
        yield (
            "The encoder's Gop/s, against a large matrix product",
            f"{figures['encoder']:.0f}",
            best,
            "",
        )
        yield "The encoder's share of the 300-photo run", f"{figures['each'] / each:.0%}", "", ""

    def python(self) -> Iterator[Row]:
        figures = part("python", *self.camera[:48])
        yield (
            "Python, loaded: one camera JPEG; each of 48",
            "{one:.3f} s; {each:.3f} s".format(**figures),
            "",
            "",
        )

    def inception(self) -> Iterator[Row]:
        cache = self.scratch / "cache"
        cache.mkdir()
        (cache / "encoders").symlink_to(cache_dir("encoders"))
        extract = sys.executable, HERE / "parts.py", "extract"
        measure(*extract, self.small[-1], ZHCAP_CACHE=str(cache))
        ours = measure(*extract, *self.small[:300], ZHCAP_CACHE=str(cache))
        yield versus(
            "Inception-v3 features of 300 photos", ours, baseline("inception", *self.small[:300])
        )

    def training(self) -> Iterator[Row]:
        figures = part("training", self.data / "flickr8k-cn")
        yield rates("Training, captions a second", *figures.values())

    def beam(self) -> Iterator[Row]:
        for label, model in (("CNIC-HC, beam 3", self.cnic), ("built-in, beam 5", "builtin")):
            figures = part("beam", model, *self.small[:32])
            yield rates(f"Beam search, photos a second: {label}", *figures.values())

    def regions(self) -> Iterator[Row]:
        """The runs of region_papers.py, where they lie beside CNIC's."""
        for model in self._beside(
            f"{arch}-siglip2" for arch, kind in DECODERS.items() if kind.reads_regions
        ):
            figures = part("beam", model, *self.small[:32])
            yield rates(f"Beam search, photos a second: {model.name}", *figures.values())

    def reward(self) -> Iterator[Row]:
        for model in self._beside(["cnic-hc-siglip2", "updown-siglip2"]):
            figures = part("self_critical", model, self.data / "flickr8k-cn")
            share = f"{figures['reward'] / figures['step']:.0%} of {figures['step']:.2f} s"
            yield f"The reward's share of a self-critical step: {model.name}", share, "", ""

    def _beside(self, names: Iterable[str]) -> list[Path]:
        return [run for name in names if (run := self.cnic.with_name(name)).exists()]

    def memory(self) -> Iterator[Row]:
        for count in (300, 3000):
            run = measure(*ZHCAP, "caption", "--model", self.cnic, *self.small[:count])
            yield (
                f"{count:,} small JPEGs, CNIC-HC on Inception-v3",
                f"{run.megabytes:,.0f} MB",
                "",
                "",
            )

    def scoring(self) -> Iterator[Row]:
        groups: dict[str, list[str]] = {}
        for entry in read_captions(self.data / "flickr8k-cn" / "flickr8kzhc.caption.txt"):
            groups.setdefault(entry.photo, []).append(entry.text)
        files = self._write(list(groups.values())[:6000])
        ours = measure(*ZHCAP, "score", files[0], "--refs", files[1], "--json", repeat=3)
        theirs = baseline("coco", *files, repeat=3)
        assert abs(json.loads(ours.output)["cider"] - float(theirs.output)) < 0.01
        yield versus("Scoring 6,000 photos, 4 references", ours, theirs)

    def scale(self) -> Iterator[Row]:
        """Machine translations are about as long as AI Challenger's sentences."""
        texts = [
            e.text for e in read_captions(self.data / "flickr8k-cn" / "flickr8kzhb.caption.txt")
        ]
        draw = random.Random(0)
        for count in (3000, 30_000, 300_000):
            firsts = (5 * draw.randrange(len(texts) // 5) for _ in range(count))
            own = (texts[first : first + 5] for first in firsts)
            files = self._write(
                [[draw.choice(o)[:12] + draw.choice(o)[-9:] for _ in range(6)] for o in own]
            )
            run = measure(*ZHCAP, "score", files[0], "--refs", files[1], "--json")
            yield f"Scoring {count:,} photos, 5 long references", cost(run), "", ""

    def _write(self, groups: list[list[str]]) -> list[Path]:
        """The first sentence of each group is the system's, and the rest are its references."""
        files = [self.scratch / "captions.jsonl", self.scratch / "references.jsonl"]
        for file, side in zip(files, (slice(1), slice(1, None)), strict=True):
            records = (
                {"image": f"{n}.jpg", "caption": t} for n, g in enumerate(groups) for t in g[side]
            )
            file.write_text(
                "".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records), "utf-8"
            )
        return files


if __name__ == "__main__":
    print(f"{machine()}\n\n| Work | zhcap | Baseline | Gain |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        benchmarks = Benchmarks(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), Path(folder))
        for name in sys.argv[3:] or row_names(Benchmarks):
            for row in getattr(benchmarks, name)():
                print(f"| {' | '.join(row)} |", flush=True)
