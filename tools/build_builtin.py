"""Rebuild the built-in model, and put it in the package.

    python tools/build_builtin.py DATA [--out RUN] [--no-install] [--set KEY=VALUE]...

DATA holds pool/, flickr8k-cn/, everyday/sentences.tsv and sentences/, which docs/builtin.md
describes. The same command continues a stopped run.
"""

import argparse
import logging
import shutil
from pathlib import Path

from builtin_corpus import write_corpus

import zhcap
from zhcap.common.files import ASSETS
from zhcap.config import parse_assignments
from zhcap.models.card import CARD
from zhcap.models.manifest import MANIFEST, read_manifest

# The run's card knows only the two files that the corpus was gathered into.
SOURCES = (
    "docs/builtin.md, in zhcap's source, credits each source and gives its terms. Flickr8k and "
    "most of the other pictures are offered for research and education only."
)


def install(run: Path) -> None:
    target = ASSETS / "builtin"
    names = [MANIFEST, *read_manifest(run).checksums]
    shutil.rmtree(target)
    target.mkdir()
    for name in names:
        shutil.copyfile(run / name, target / name)
    card = (run / CARD).read_text("utf-8").replace("## Data\n", f"## Data\n\n{SOURCES}\n", 1)
    (target / CARD).write_text(card, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/builtin"))
    parser.add_argument("--no-install", action="store_true")
    parser.add_argument("--set", action="append", default=[])
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("zhcap").setLevel(logging.INFO)
    pairs, sentences = write_corpus(
        given.data.resolve(), given.out.with_name(f"{given.out.name}-data")
    )
    zhcap.train(
        pairs,
        sentences=[sentences],
        config="builtin",
        settings=parse_assignments(given.set),
        out=given.out,
        resume=True,
    )
    if not given.no_install:
        install(given.out)


if __name__ == "__main__":
    main()
