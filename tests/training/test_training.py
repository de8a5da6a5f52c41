import csv
import itertools
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.numpy
import torch
from conftest import QUICK, QUICK_FLAGS, command, run

import zhcap
from zhcap.captioning.inputs import gather
from zhcap.config import read_recipe, shipped_recipes
from zhcap.data.dataset import load_dataset
from zhcap.data.toy import BACKGROUNDS, COLOURS, SHAPES
from zhcap.encoders.features import stack
from zhcap.errors import DataError, ModelError, UsageError, ZhcapError
from zhcap.models.manifest import read_manifest
from zhcap.models.training_data import training_data
from zhcap.text.tokenizers import get_tokenizer
from zhcap.text.vocabulary import BOUNDARY, training_tokens
from zhcap.training import loop, stages
from zhcap.training.processes import Processes
from zhcap.training.runs import plan_run
from zhcap.training.stages import Stages
from zhcap.training.trainer import Trainer

TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--master-addr=127.0.0.1",
    "-m",
    "zhcap",
]


def weights(folder):
    return safetensors.numpy.load_file(Path(folder, "weights.safetensors"))


def kill_at(arguments, file):
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
        while not Path(file).exists():
            assert process.poll() is None
            time.sleep(0.005)
        # torchrun passes a polite signal on to its workers, and cannot pass on a kill.
        process.terminate() if arguments[:3] == TORCHRUN[:3] else process.kill()


def word_probabilities(model, captioner, photo, caption):
    """What one model gives each word of a caption, and its ending."""
    features = stack(list(captioner.extractor.stream(gather(photo))))
    step, memory, state = model.start(model.encode(features))
    words = model.manifest.vocabulary.encode(training_tokens(caption, get_tokenizer("jieba")))
    probabilities = []
    for previous, word in itertools.pairwise([BOUNDARY, *words, BOUNDARY]):
        scores, state = step(np.array([previous]), memory, state)
        probabilities.append(np.exp(scores[0, word]))
    return probabilities


def test_the_toy_captions_are_right(toy, toy_model):
    examples = load_dataset(toy).split("test")
    results = zhcap.load(toy_model).caption([example.file for example in examples])

    def facts(caption):
        return [word for word in (*BACKGROUNDS, *COLOURS, *SHAPES) if word in caption]

    assert (
        np.mean(
            [
                facts(r.caption) == facts(e.captions[0])
                for r, e in zip(results, examples, strict=True)
            ]
        )
        > 0.8
    )
    with (toy_model / "curves.csv").open() as stream:
        curve = [
            float(row["val_perplexity"])
            for row in csv.DictReader(stream)
            if row["stage"] == "captioner"
        ]
    assert json.loads((toy_model / "summary.json").read_text())["perplexity"] == pytest.approx(
        min(curve)
    )


def test_evaluation_scores_what_captioning_writes(toy, toy_model):
    scores = json.loads(run("evaluate", "--model", toy_model, "--json", "-o", "c.jsonl").stdout)
    captions = zhcap.load(toy_model).caption([e.file for e in load_dataset(toy).split("test")])
    for system in (captions, "c.jsonl"):
        assert zhcap.score(system, toy / "captions.csv").cider == pytest.approx(scores["cider"])
    with pytest.raises(DataError, match="no translated test set"):
        zhcap.evaluate(toy_model, "translated")


def test_a_killed_run_resumes_to_the_same_weights_and_joins_an_ensemble(toy, toy_model):
    arguments = "train", "--data", toy, "--fusion", "x", *QUICK_FLAGS, "--set=train.epochs=4"
    run(*arguments, "--out", "whole")
    folder = "runs/cnic-x-inception"
    kill_at(command(*arguments), f"{folder}/checkpoints/keywords-fold-1.safetensors")
    kill_at(command(*arguments, "--resume"), f"{folder}/checkpoints/captioner.safetensors")
    with pytest.raises(ModelError, match="unfinished run"):
        zhcap.load(folder)
    run("train", "--resume")
    for name in ("weights.safetensors", "curves.csv"):
        assert Path(folder, name).read_bytes() == Path("whole", name).read_bytes()
    assert not Path("runs/last-trained.txt").exists()

    photo = toy / "images" / "300.png"
    alone = [
        zhcap.load(model).caption(photo, length_penalty=0)[0].score for model in (toy_model, folder)
    ]
    ensemble = zhcap.load([toy_model, folder])
    assert ensemble.caption(photo, ensemble="best", length_penalty=0)[0].score == max(alone)
    (averaged,) = ensemble.caption(photo, ensemble="average", length_penalty=0)
    members = [word_probabilities(m, ensemble, photo, averaged.caption) for m in ensemble.models]
    assert averaged.score == pytest.approx(np.log(np.mean(members, 0)).sum(), abs=2e-3)
    assert all(abs(averaged.score - np.log(member).sum()) > 0.01 for member in members)


def test_two_processes_take_the_steps_of_one_and_resume(toy, toy_model):
    no_chance = [
        "decoder.dropout=0",
        "decoder.visual_dropout=0",
        "decoder.keyword_dropout=0",
        "keywords.dropout=0",
        "keywords.noise=0",
    ]
    plain = [
        "train.optimizer=sgd",
        "train.learning_rate=0.1",
        "train.weight_decay=0",
        "train.mixed_precision=false",
        "keywords.train.mixed_precision=false",
    ]
    arguments = [
        "train",
        "--data",
        str(toy),
        "--device=cpu",
        *QUICK_FLAGS,
        *(f"--set={s}" for s in no_chance + plain),
    ]
    run(*arguments, "--out", "one")
    kill_at([*TORCHRUN, *arguments, "--out", "two"], "two/checkpoints/captioner.safetensors")
    assert not Path("two/model.json").exists()
    printed = subprocess.check_output(
        [*TORCHRUN, "train", "--resume", "--out=two", "--device=cpu"], text=True
    )
    assert printed.count("model: two") == 1
    for name, value in weights("one").items():
        np.testing.assert_allclose(weights("two")[name], value, atol=2e-3, err_msg=name)


def test_a_chinese_excel_sheet_trains_and_becomes_the_default(toy, toy_model):
    examples = load_dataset(toy).examples[:200]
    Path("我的 照片").mkdir()
    for example in examples:
        shutil.copy(example.file, "我的 照片")
    rows = ["照片清单,", "文件名,描述", *(f"{e.file.name},{e.captions[0]}" for e in examples), ","]
    Path("我的 照片/表格.csv").write_bytes("\r\n".join(rows).encode("gbk"))
    run("train", "--data", "我的 照片", "--tokenizer", "char")
    done = run("evaluate", "--json")
    assert "runs/cnic-hc-inception" in done.stderr
    assert json.loads(done.stdout)["bleu4"] > 70
    assert "很大" in zhcap.load().caption(examples[0].file, include=["很大"])[0].caption


@pytest.mark.parametrize("finetune", [False, True])
def test_the_papers_keyword_network(toy, finetune):
    Path("few.csv").write_text(
        "\n".join((toy / "captions.csv").read_text("utf-8-sig").split("\n")[:25]), "utf-8"
    )
    settings = {
        "keywords.encoder": "timm/resnet18.a1_in1k",
        "keywords.finetune": finetune,
        "train.epochs": 1,
        "keywords.train.epochs": 1,
    }
    result = zhcap.train("few.csv", images=toy, config="cnic-paper", out="run", settings=settings)
    assert any("trunk" in name for name in weights("run")) == finetune
    (record,) = zhcap.load(result.model).keywords(toy / "images" / "000.png", top=3)
    assert len(record.keywords) == 3


def test_a_model_says_nothing_of_where_its_data_lay(toy, toy_model):
    Path("shared").mkdir()
    for name in ["model.json", *read_manifest(toy_model).checksums]:
        assert str(toy.parent).encode() not in (toy_model / name).read_bytes()
        shutil.copy(toy_model / name, "shared")
    assert training_data(toy_model).path == str(toy.resolve())
    assert training_data(Path("shared")) is None
    assert zhcap.evaluate("shared", data=toy).cider == zhcap.evaluate(toy_model).cider

    earlier = json.loads(Path("shared/model.json").read_bytes())
    earlier |= {"format": 2, "data": {"path": str(toy)}}
    Path("shared/model.json").write_text(json.dumps(earlier))
    assert training_data(Path("shared")).path == str(toy)


def test_fine_tuning_keeps_the_models_encoder_revision(toy, toy_model):
    manifest = json.loads(Path(shutil.copytree(toy_model, "base"), "model.json").read_bytes())
    manifest["encoder"] |= {"source": "timm/resnet18.a1_in1k", "revision": "0" * 40}
    Path("base/model.json").write_text(json.dumps(manifest))
    recipe, folder = plan_run(None, {"init": "base", "data": str(toy)}, None, False)
    planned = Stages(recipe, folder, Processes("cpu"), regions=False)
    assert planned.feature_specs.pooled.encoder.revision == "0" * 40


def test_runs_never_overwrite(toy, toy_model):
    with pytest.raises(ZhcapError, match="not empty"):
        zhcap.train(toy, out=toy_model)
    with pytest.raises(UsageError, match="other settings"):
        zhcap.train(toy, out=toy_model, resume=True, fusion="x")
    Path("runs/cnic-hc-inception").mkdir(parents=True)
    assert plan_run(None, {}, None, False)[1] == Path("runs/cnic-hc-inception-2")


def test_training_stops_early_and_keeps_the_best_epoch(toy):
    rows = [
        f"images/{n:03}.png,{'红色的圆形' if n < 8 else '圆形的红色'},{'train' if n < 8 else 'val'}"
        for n in range(10)
    ]
    Path("c.csv").write_text("\n".join(["image,caption,split", *rows]), "utf-8")
    settings = QUICK | {"train.epochs": 50, "train.patience": 2, "train.learning_rate": 0.05}
    result = zhcap.train("c.csv", images=toy, fusion="visual", out="run", settings=settings)
    curve = [
        float(line.split(",")[-1])
        for line in Path("run/curves.csv").read_text().split()
        if "captioner" in line
    ]
    assert len(curve) == curve.index(min(curve)) + 3 < 50
    assert result.perplexity == pytest.approx(min(curve))


@pytest.mark.parametrize("recipe", shipped_recipes())
def test_every_recipe_resolves(recipe):
    start = {"init": "builtin"} if "scst" in read_recipe(recipe) else {}
    assert plan_run(recipe, start, None, False)[0].name == recipe


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"settings": {"train.epoch": 3}}, "did you mean 'train.epochs'"),
        ({"settings": {"decoder.hiden": 3}}, "did you mean 'decoder.hidden'"),
        ({"epochs": 3}, "did you mean 'train.epochs'"),
        ({"settings": {"train.epochs": 0}}, "train.epochs"),
        ({"fusion": "z"}, "decoder.fusion"),
        ({"config": "absent"}, "there is no recipe"),
        ({"data": "absent"}, "there is no data set"),
        ({"images": "."}, "no photo was found"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(toy, changes, message):
    with pytest.raises(ZhcapError, match=message):
        zhcap.train(**{"data": toy} | changes)
    assert not any(Path().iterdir())


def test_an_unreadable_photo_is_named(toy, toy_model):
    shutil.copytree(toy, "d")
    Path("d/images/007.png").write_text("not a photo")
    with pytest.raises(DataError, match=r"007\.png: the file is not a JPEG"):
        zhcap.train("d")
    assert not Path("runs").exists()


def test_training_in_bfloat16(toy, toy_model, monkeypatch):
    if not loop.has_bfloat16(torch.device("cpu")):  # Emulate it, which oneDNN cannot.
        monkeypatch.setattr(loop, "has_bfloat16", lambda device: True)
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert zhcap.train(toy, settings=QUICK).perplexity < 2


class Stopped(Exception):
    pass


def test_a_run_resumes_on_its_own_data_only(toy, toy_model, monkeypatch):
    examples = load_dataset(toy).examples[:3]  # So few that the hash holds none out.
    for name, example in zip("abd", examples, strict=True):
        shutil.copy(example.file, f"{name}.png")
    rows = "".join(f"{name}.png,一个白色的圆形和黑色的方形\n" for name in "abd" * 2)
    Path("c.csv").write_text(rows, "utf-8")
    assert {example.split for example in load_dataset("c.csv").examples} == {"train"}
    settings = QUICK | {"keywords.threshold": 0, "vocabulary_threshold": 0}
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Trainer, "_train_decoder", Mock(side_effect=Stopped))
        zhcap.train("c.csv", out="run", settings=settings)

    Path("c.csv").write_text(rows.replace("白色", "红色", 1), "utf-8")
    with pytest.raises(DataError, match=r"data has changed .*captions"):
        zhcap.train(out="run", resume=True)
    Path("c.csv").write_text(rows, "gbk")  # Saved again, with the same content.
    shutil.copy("b.png", "a.png")
    with pytest.raises(DataError, match=r"data has changed .*in: photos"):
        zhcap.train(out="run", resume=True)
    shutil.copy(examples[0].file, "a.png")
    monkeypatch.setattr(Trainer, "_train_decoder", Mock(side_effect=Stopped))
    with pytest.raises(Stopped):
        zhcap.train(out="run", resume=True)


def test_a_repeated_key_and_an_enormous_seed_are_named(toy):
    Path("r.yaml").write_text("train:\n  epochs: 2\ntrain:\n  batch_size: 4\n")
    with pytest.raises(UsageError, match="'train' is repeated on line 3"):
        zhcap.train(toy, config="r.yaml")
    with pytest.raises(UsageError, match="setting seed"):
        zhcap.train(toy, seed=10**30)


def test_sampling_under_autocast_leaves_every_weight_its_gradient(toy, toy_model, monkeypatch):
    def one_step(objective, items, *_):
        with torch.autocast("cpu", torch.bfloat16):
            loss = objective.train()(items[:4])
        loss.backward()
        assert [n for n, w in objective.network.named_parameters() if w.grad is None] == []
        raise Stopped

    monkeypatch.setattr(stages, "fit", one_step)
    # oneDNN cannot emulate bfloat16.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", loop.has_bfloat16(torch.device("cpu")))
    with pytest.raises(Stopped):
        zhcap.train(init=toy_model, scst=True, device="cpu", settings={"keywords.folds": 0})
