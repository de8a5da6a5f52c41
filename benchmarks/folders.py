"""What a folder run costs besides the model: walking, writing, resuming and naming sidecars.

    python benchmarks/folders.py [PHOTOS]

The photos are empty files and every record is the same, since none of these steps reads a photo.
"""

import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from zhcap.captioning.inputs import gather
from zhcap.captioning.writers import WRITERS
from zhcap.captioning.writers.resumable import ResumableOutput
from zhcap.captioning.writers.sidecars import sidecar_paths
from zhcap.records import Caption, Keyword

KEYWORDS = [Keyword(word, 0.512) for word in ("狗", "草地", "奔跑", "黑色", "户外")]


@contextmanager
def timed(step):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{step:34}{wall:7.2f} s{cpu:7.2f} s of CPU{peak:6.0f} MB at most so far", flush=True)


def write(output, files):
    run = ResumableOutput(output, WRITERS["jsonl"], True, files, {}, overwrite=False)
    left = (name for name in files if name not in run.done)
    run.write((Caption(n, "一只狗在草地上奔跑。", -2.3, 0.9, KEYWORDS) for n in left), list(files))


def main(count):
    with tempfile.TemporaryDirectory() as scratch:
        folder, output = Path(scratch, "照片"), Path(scratch, "captions.jsonl")
        folder.mkdir()
        for number in range(count):
            (folder / f"IMG_{number:07}.jpg").touch()
            if number % 5 == 0:  # A Live Photo.
                (folder / f"IMG_{number:07}.mov").write_bytes(b"\0\0\0\x14ftypqt  ")
        with timed(f"Walk {count:,} photos"):
            files = dict(gather(folder))
        with timed("Name their sidecars"):
            sidecar_paths(files.values(), ".txt")
        with timed("Write every record"):
            write(output, files)
        with timed("Run again, with nothing to do"):
            write(output, files)
        (folder / "A.jpg").touch()
        files = dict(gather(folder))
        with timed("Run again, with a new first photo"):
            write(output, files)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50_000)
