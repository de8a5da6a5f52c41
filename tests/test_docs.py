"""Run the docs' `sh` and `python` blocks. Those marked `console` need the reader's own data."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, run

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


@pytest.mark.parametrize(
    "page", ["captioning", "training", "scoring", "search", "pictures", "adding-a-decoder"]
)
def test_examples_run(page):
    Path("docs").mkdir()
    shutil.copy(ROOT / "docs" / "cat.jpg", "docs")
    blocks = re.findall(
        r"```(sh|python)\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.S
    )
    assert blocks
    for language, code in blocks:
        if language == "python":
            assert subprocess.check_output([sys.executable, "-c", code])
        else:
            for line in code.splitlines():
                run(*shlex.split(line)[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
