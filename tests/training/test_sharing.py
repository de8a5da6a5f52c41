"""What lets a model leave its author: its card, and code that runs only when it is named."""

import json
import re
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml
from conftest import ROOT
from huggingface_hub import ModelCard
from in_process import call

import zhcap
from zhcap.config import Recipe, parse
from zhcap.decoders import DECODERS
from zhcap.errors import UsageError
from zhcap.training.trainer import Trainer

MANUAL = (ROOT / "docs" / "adding-a-decoder.md").read_text("utf-8")
CODE = re.search(r"```python\n(.*?)```", MANUAL, re.S)[1] + "\nopen('ran', 'w').close()\n"
SMALL = {"train.epochs": 1, "keywords.train.epochs": 1, "keywords.folds": 0}
NEW = SMALL | {"regions.grid": 2, "decoder.attention": 8, "decoder.hidden": 16, "decoder.width": 16}


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    with patch.dict(DECODERS):
        yield


def forget():
    """As in a new process."""
    del DECODERS["ShowAttendTell"]
    Path("ran").unlink()


def test_the_manuals_decoder_trains_resumes_and_trains_on_only_when_named(toy):
    Path("mine.py").write_text(CODE, "utf-8")
    with (
        patch.object(Trainer, "_save", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        zhcap.train(toy, arch="mine.py", out="runs/a", settings=NEW)
    forget()
    for flags in (["--resume"], ["--resume", "--out=runs/a"]):
        assert "--arch FILE.py:CLASS" in call("train", *flags, status=2).stderr
    call("train", "--resume", "--out=runs/a", f"--arch={Path('mine.py').resolve()}:ShowAttendTell")
    forget()
    assert yaml.safe_load(Path("runs/a/config.yaml").read_bytes())["train"]["encoder_rate"] < 1
    assert not any(b"mine" in file.read_bytes() for file in Path("runs/a").glob("*.[jy]*"))
    assert zhcap.load("runs/a").caption(ROOT / "docs" / "cat.jpg")[0].caption
    for flags in (["--init=runs/a"], ["--init=runs/a", "--scst"], ["--config=runs/a/config.yaml"]):
        assert "--arch FILE.py:CLASS" in call("train", *flags, status=2).stderr
    assert not Path("ran").exists()

    Path("lab").mkdir()
    Path("mine.py").rename("lab/attending.py")
    # Exporting is most of a toy run's time, and the first run has covered it.
    with (
        patch.object(Trainer, "_save", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        zhcap.train(
            init="runs/a", scst=True, arch="lab.attending:ShowAttendTell", out="b", settings=SMALL
        )
    assert "self-critical" in Path("b/curves.csv").read_text()


def test_a_folder_that_names_a_file_does_not_run_it(toy, toy_model):
    shutil.copytree(toy_model, "theirs")
    Path("theirs/code.py").write_text(CODE, "utf-8")
    for name in ("model.json", "config.yaml"):
        values = yaml.safe_load((toy_model / name).read_bytes()) | {"arch": "theirs/code.py"}
        Path("theirs", name).write_text(json.dumps(values))
    for how in (
        {"init": "theirs"},
        {"config": "theirs/config.yaml"},
        {"resume": True, "out": "theirs"},
    ):
        with pytest.raises(UsageError, match="no model, run or recipe can make zhcap run code"):
            zhcap.train(toy, **how)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("code", "arch", "message"),
    [
        ("", "absent.py", "there is no file"),
        ("", "absent.package:A", "No module named 'absent'"),
        ("\n1 / 0", "d.py", "ZeroDivisionError at line 2 of d.py"),
        ("from zhcap.decoders.cnic import Cnic", "d.py", "defines no decoder"),
        ("class A: pass", "d.py:A", "is no decoder"),
        ("from zhcap.decoders import Decoder\nclass A(Decoder): pass", "d.py", "lacks the methods"),
        (
            "from zhcap.decoders import Cnic\nclass A(Cnic): ...\nclass B(A): ...",
            "d.py",
            "or d.py:B",
        ),
        (
            "from zhcap.decoders import Cnic\nclass A(Cnic):\n"
            "  def step(self, word, *rest): return super().step(0 * word, *rest)",
            "d.py",
            "A.step and A.forward give different logits",
        ),
    ],
)
def test_a_faulty_decoder_is_named_before_it_trains(toy, code, arch, message):
    Path("d.py").write_text(code)
    with pytest.raises(UsageError, match=message):
        zhcap.train(toy, arch=arch, settings=SMALL)


def test_the_card_has_the_data_scores_and_recipe_but_no_path(toy, toy_model, toy_matcher):
    for model in (toy_model, toy_matcher):
        card = ModelCard.load(model / "README.md")
        assert card.data.language == ["zh"]
        assert toy.parent.name not in card.content
        assert not re.search(r"[\s'\"](/|[A-Z]:\\)\w", card.content)
        recipe = parse(yaml.safe_load(re.search("```yaml(.*)```", card.text, re.S)[1]), Recipe)
        stored = yaml.safe_load((model / "config.yaml").read_bytes())
        assert (recipe.data, recipe.train.epochs) == ("toy", stored["train"]["epochs"])
    assert "Sentence to photo" in card.text
    scores, text = zhcap.evaluate(toy_model, "val"), (toy_model / "README.md").read_text("utf-8")
    assert f"| {scores.cider:.1f} |" in text
    assert f"| Validation | {scores.images} |" in text


def test_the_card_credits_a_known_data_set_and_gives_its_terms(toy, toy_model):
    shutil.copytree(toy_model, "run", ignore=shutil.ignore_patterns("README.md"))
    shutil.copytree(toy / "images", "flickr/images")
    shutil.copy(toy / "captions.csv", "flickr/flickr8kzhc.caption.txt")
    recipe = yaml.safe_load(Path("run/config.yaml").read_bytes()) | {"data": "flickr"}
    Path("run/config.yaml").write_text(json.dumps(recipe))
    zhcap.train(out="run", resume=True)
    assert "research and education only" in Path("run/README.md").read_text("utf-8")


def test_evaluate_adds_to_the_card_and_keeps_its_authors_words(toy_model):
    shutil.copytree(toy_model, "run")
    card = Path("run/README.md")
    card.write_text(card.read_text("utf-8") + "\n我的说明\n", "utf-8")
    printed = call("evaluate", "--model=run", "--card", "--table=markdown").stdout
    once = card.read_text("utf-8")
    assert (
        once.index("Validation split")
        < once.index(f"Test split\n\n{printed}")
        < once.index("我的说明")
    )
    call("evaluate", "--model=run", "--card")
    assert card.read_text("utf-8") == once
    Path("run/config.yaml").unlink()
    assert "run folder" in call("evaluate", "--model=run", "--card", status=2).stderr
