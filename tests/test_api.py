"""What the Python interface offers beside `load`, `score` and `train`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from conftest import ROOT

import zhcap


def test_python_runs_a_folder_as_the_command_does(toy_model):
    Path("album").mkdir()
    shutil.copy(ROOT / "docs" / "cat.jpg", "album")
    Path("album/broken.jpg").write_text("words")
    result = zhcap.caption_files(Path("album"), "out.jsonl", model=toy_model, top=2)
    assert result.photos == 2
    assert [(Path(f.image).name, "not a JPEG" in f.error) for f in result.failed] == [
        ("broken.jpg", True)
    ]
    _, cat = map(json.loads, Path("out.jsonl").read_text("utf-8").splitlines())
    assert cat["caption"] == zhcap.load(toy_model).caption("album/cat.jpg")[0].caption
    assert len(cat["keywords"]) == 2

    zhcap.caption_files("album", format="sidecar", model=toy_model)
    assert Path("album/cat.txt").read_text("utf-8").strip() == cat["caption"]


def test_searching_and_reading_data_load_no_inference_runtime():
    code = (
        "import sys, zhcap.generation.beam, zhcap.data.photos, zhcap.data.check;"
        "print(sorted({'torch', 'onnxruntime'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_cold_caption_imports_neither_the_segmenter_nor_the_download_client():
    code = (
        "import sys, zhcap.captioning.folder_run;"
        "print(sorted({'rjieba', 'huggingface_hub', 'onnx'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
