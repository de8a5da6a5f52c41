import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, run


def test_the_wheel_captions_and_scores_without_torch():
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "install", "--no-deps", "--target", "site", ROOT], check=True)
    program = (
        "import sys; sys.path.insert(0, 'site'); sys.modules['torch'] = None;"
        "from zhcap.cli import app; assert 'site/zhcap' in app.__file__; app.main()"
    )

    def light(*arguments):
        return subprocess.run(
            [sys.executable, "-c", program, *arguments], capture_output=True, text=True
        )

    assert light("caption", ROOT / "docs" / "cat.jpg", "-o", "c.jsonl").returncode == 0
    scored = light("score", "c.jsonl", "--refs", "c.jsonl", "--json", "--report", "r.html")
    assert json.loads(scored.stdout)["rouge_l"] == 100
    assert "data:image/jpeg" in Path("r.html").read_text("utf-8")
    assert "needs the 'train' extra" in light("train").stderr
    assert Path("site/zhcap/configs/builtin.yaml").exists()
    assert Path("site/zhcap/data_recipes/coco-cn.yaml").exists()
    assert sum(file.stat().st_size for file in Path("site/zhcap/assets/builtin").iterdir()) < 40e6


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("zhcap cap", "caption"),
        ("zhcap caption --trad", "--traditional"),
        ("zhcap caption --format x", "xmp"),
    ],
)
def test_bash_completes_commands_options_and_values(typed, offered):
    script = run(_ZHCAP_COMPLETE="source_bash").stdout
    press_tab = f"""
        COMP_WORDS=({typed}); COMP_CWORD={typed.count(" ")}
        _zhcap_completion zhcap; echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    answer = subprocess.check_output(
        ["bash", "-c", script + press_tab], env=os.environ | {"PATH": path}, text=True
    )
    assert answer.split() == [offered]
