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
    "page",
    [
        "captioning",
        "training",
        "scoring",
        "beyond-overlap",
        "search",
        "pictures",
        "adding-a-decoder",
    ],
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


# The README's words, the page that owns the figure, and that page's words. # marks the figure.
HEADLINES = [
    (r"found #% good", "builtin", r"\| Album \| \d+ \| #%"),
    (r"#% wrong", "builtin", r"\| Album (?:\| \S+ ){3}\| #%"),
    (r"#% good on everyday", "builtin", r"\| Everyday \| \d+ \| #%"),
    (r"averaged \| #", "results", r"\| Ensemble \| \S+ \| \S+ \| #"),
    (r"CNIC-HC on SigLIP 2 \| #", "results", r"\| CNIC-HC, SigLIP 2 (?:\|[^|]+){6}\| #"),
    (r"CNIC-HC on Inception-v3[^|]*\| #", "results", r"\| CNIC-HC (?:\|[^|]+){6}\| #"),
    (r"first for #%", "search", r"other half [^*]*\*\*#"),
    (r"camera photo in # s", "speed", r"cold start \| # s"),
    (r"a second in # MB", "speed", r"300 camera JPEGs \| \S+ s, # MB"),
    (r"6,000 photos in # s", "speed", r"Scoring 6,000 photos[^|]*\| # s"),
    (r"# times as fast", "speed", r"Scoring 6,000 photos(?:[^|]*\|){3} #×"),
]
DERIVED = [
    (r"takes # s over 100,000", "speed", r"of 100,000 .*? # ms warm", lambda ms: ms / 1000),
    (r"at # photos a second", "speed", r"300 camera JPEGs \| # s", lambda seconds: 300 / seconds),
]


def figure(page, words):
    text = " ".join((ROOT / page).read_text("utf-8").split())
    found = re.search(words.replace("#", r"(\d+(?:\.\d+)?)"), text)
    assert found, f"{page} no longer says: {words}"
    return found[1]


@pytest.mark.parametrize(
    ("claim", "page", "source", "convert"), [*((*row, float) for row in HEADLINES), *DERIVED]
)
def test_a_headline_figure_is_its_pages_figure_rounded(claim, page, source, convert):
    claimed, measured = figure("README.md", claim), float(figure(f"docs/{page}.md", source))
    decimals = len(claimed.partition(".")[2])
    assert claimed == f"{convert(measured):.{decimals}f}"


def test_both_readmes_give_the_same_figures():
    def figures(readme, heading):
        text = (ROOT / readme).read_text("utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
        return sorted(re.findall(r"\d+(?:\.\d+)?", text.replace(",", "").replace(" 万", "0000")))

    assert figures("README.zh.md", "结果") == figures("README.md", "Results")
