import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from in_process import call
from markdown_it import MarkdownIt

import zhcap
from zhcap.cli import tables

REFERENCES = {"a": ["一只狗在草地上跑。"], "b": ["女孩在沙滩上玩。"], "c": ["两个男人在打球。"]}
RUNS = {
    "nic-0": {"a": "一只狗在跑。", "b": "女孩在玩。", "c": "两个人。"},
    "nic-1": {"a": "一只猫在草地上。", "b": "男孩在沙滩上玩。", "c": "男人在打球。"},
    "lr=0.1": {name: group[0] for name, group in REFERENCES.items()},
}
SEEDS = "NIC=nic-*.json", "我们的=lr=0.1.json"


@pytest.fixture(autouse=True)
def files():
    for name, captions in (RUNS | {"refs": REFERENCES}).items():
        Path(f"{name}.json").write_text(json.dumps(captions))


def score(*arguments, status=0):
    return call("score", "--refs=refs.json", *arguments, status=status)


def rendered_rows(markdown):
    html = MarkdownIt("gfm-like", {"linkify": False}).render(markdown)
    return [re.findall("<t[dh][^>]*>(.*)</t", row) for row in html.split("<tr>")[1:]]


def test_seeds_make_one_row_with_the_sample_deviation():
    ciders = [zhcap.score(captions, REFERENCES).cider for captions in RUNS.values()]
    mean, sd = np.mean(ciders[:2]), np.std(ciders[:2], ddof=1)
    printed = score(*SEEDS, "--table=markdown", "--metrics=cider").stdout
    assert rendered_rows(printed) == [
        ["System", "Seeds", "CIDEr"],
        ["NIC", "2", f"{mean:.1f} ± {sd:.1f}"],
        ["我们的", "1", f"<strong>{ciders[2]:.1f}</strong>"],
    ]
    names = ["NIC", "NIC", "我们的"]
    flags = *(f"{run}.json" for run in RUNS), *(f"--name={name}" for name in names)
    assert score(*flags, "--table=markdown", "--metrics=cider").stdout == printed
    results = zhcap.compare(list(RUNS.values()), REFERENCES, names=names)
    assert zhcap.table(results, metrics=["cider"]) + "\n" == printed
    assert f"{mean:.1f} ± {sd:.1f}" in score(*SEEDS).stdout
    assert rf"NIC & 2 & {mean:.1f} $\pm$ {sd:.1f} \\" in zhcap.table(
        results, "latex", metrics=["cider"]
    )
    spread = json.loads(score(*SEEDS, "--json").stdout)[0]["over_seeds"]["cider"]
    assert spread == pytest.approx({"mean": mean, "sd": sd, "runs": 2})


def test_files_with_no_name_are_never_seeds():
    printed = score("nic-0.json", "nic-0.json", "lr=0.1.json", "--table=markdown").stdout
    names = [row[0] for row in rendered_rows(printed)]
    assert names == ["System", "nic-0.json", "nic-0.json (2)", "lr=0.1.json"]


def test_a_name_stays_text():
    name = "[a]_b_ | *c* 5% & \\d\n#<i>"
    results = zhcap.compare([RUNS["nic-0"]], REFERENCES, names=[name])
    header, row = rendered_rows(zhcap.table(results))
    assert (len(row), row[0]) == (len(header), "[a]_b_ | *c* 5% &amp; \\d #&lt;i&gt;")
    latex = r"{[}a]\_b\_ \textbar{} {*}c{*} 5\% \& \textbackslash{}d \#\textless{}i\textgreater{} &"
    assert latex in zhcap.table(results, "latex")


def test_fewer_inventions_are_the_better_score():
    systems = {"a": "猫"}, {"a": "狗"}
    results = zhcap.compare(systems, objects={"a": "dog"})
    assert rendered_rows(zhcap.table(results, metrics=["chair_s"]))[1:] == [
        ["System 1", "100.0"],
        ["System 2", "<strong>0.0</strong>"],
    ]


@pytest.mark.parametrize(("is_terminal", "cider_lines"), [(False, 1), (True, 6)])
def test_no_number_is_broken_however_narrow(is_terminal, cider_lines, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    results = zhcap.compare(list(RUNS.values()) * 2, REFERENCES, names=list("abcdef"))
    tables.report(results, None, tables.Display(False, None, ()))
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("CIDEr")]
    assert len(lines) == cider_lines
    for result in results:
        assert "{:.1f} ({:.1f}–{:.1f})".format(result.cider, *result.intervals["cider"]) in "".join(
            lines
        )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["nic-0.json", "--table=html"], 2, "use markdown or latex"),
        (["nic-0.json", "--table=latex", "--json"], 2, "drop one"),
        (["nic-0.json", "--table=latex", "--metrics=CIDER,blue4"], 2, "did you mean"),
        (["nic-0.json", "nic-1.json", "--name=A"], 2, "once for each of the 2 files"),
        (["A=nic-0.json", "A=nic-*.json"], 2, "given twice"),
        (["A=none-*.json"], 1, "no file matches"),
    ],
)
def test_slips_are_named(arguments, status, message):
    assert message in score(*arguments, status=status).stderr
