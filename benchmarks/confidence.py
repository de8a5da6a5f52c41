"""Fit `tagger.confidence` to a judge's grades of the tuning photos' captions, and print it.

    python benchmarks/confidence.py MODEL PHOTOS READING [PHOTOS READING]...

Each READING is a folder of benchmarks/reading.py. Only the captions that MODEL still writes count.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from photo_sets import describe
from sklearn.linear_model import LogisticRegression

import zhcap
from zhcap.data.dataset import Example
from zhcap.models import copying
from zhcap.text.forms import sentence


def examples(model: str, photos: Path, reading: Path) -> Iterator[tuple[list[float], bool]]:
    key = json.loads((reading / "key.json").read_text("utf-8"))
    lines = map(str.split, (reading / "grades.txt").read_text("utf-8").splitlines())
    grades = {(key[row[0]]["image"], key[row[0]]["caption"]): row[1] for row in lines if row}
    captioner = zhcap.load(model)
    for image in dict.fromkeys(image for image, _ in grades):
        with patch.object(copying, "cues", wraps=copying.cues) as cues:
            (record,) = describe(captioner, [Example(image, photos / image)])
        if grade := grades.get((image, record.caption)):
            calls = (call.args for call in cues.call_args_list)
            own = next(given for given in calls if sentence(given[1]) == record.caption)
            yield copying.cues(*own), grade == "good"


def main(model: str, *folders: str) -> None:
    pairs = zip(folders[::2], folders[1::2], strict=True)
    found = [each for pair in pairs for each in examples(model, *map(Path, pair))]
    regression = LogisticRegression(C=10, fit_intercept=False).fit(*zip(*found, strict=True))
    print(f"From {len(found)} captions:", regression.coef_[0].round(2).tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
