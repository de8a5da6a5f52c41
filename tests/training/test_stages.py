"""What a stage keeps: its starting weights, an average, or its best epoch."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from conftest import QUICK

import zhcap
from zhcap.config import Schedule
from zhcap.data.dataset import load_dataset
from zhcap.errors import UsageError
from zhcap.training.loop import Objective, fit
from zhcap.training.processes import Processes
from zhcap.training.runs import plan_run
from zhcap.visualize.learning_curves import read_curves

ITEMS = np.arange(40)


class Climb(Objective):
    """Each step of plain SGD raises one weight by the rate; validation wants it at `goal`."""

    def __init__(self, goal, stop_at=None):
        super().__init__()
        self.network, self.goal, self.stop_at = torch.nn.Linear(1, 1, bias=False), goal, stop_at
        torch.nn.init.zeros_(self.network.weight)

    def forward(self, items):
        weight = self.network.weight.sum()
        if self.training and weight == self.stop_at:
            raise KeyboardInterrupt
        return len(items) * (-weight if self.training else (weight - self.goal).abs())


def climb(objective, is_trained=False, **changes):
    plain = {"optimizer": "sgd", "momentum": 0, "weight_decay": 0, "warmup": 0, "halve_every": 9}
    schedule = Schedule(epochs=3, learning_rate=1, **plain, **changes)  # Ten steps an epoch.
    how = schedule, 0, Processes("cpu").accelerator, Path("stage.safetensors")
    history = fit(objective, ITEMS, ITEMS, *how, is_trained=is_trained)
    return objective.network.weight.item(), [epoch.epoch for epoch in history]


@pytest.mark.parametrize(("goal", "kept"), [(1, 0), (19, 20)])
def test_trained_weights_compete_with_every_epoch(goal, kept):
    assert climb(Climb(goal), is_trained=True) == (pytest.approx(kept, abs=1e-3), [0, 1, 2, 3])


def test_averaged_weights_are_kept_and_resume():
    """Averaged over all its steps, a climb from 1 to 30 ends at their mean."""
    with pytest.raises(KeyboardInterrupt):
        climb(Climb(99, stop_at=15), averaging=0.999, clip_norm=0)
    assert climb(Climb(99), averaging=0.999, clip_norm=0)[0] == pytest.approx(15.5, abs=0.05)


def weights(folder):
    return safetensors.numpy.load_file(Path(folder, "weights.safetensors"))


def test_a_harmful_self_critical_stage_returns_its_start_and_logs_rewards(toy_model):
    settings = {"train.epochs": 1, "train.learning_rate": 1, "keywords.folds": 0}
    model = zhcap.train(init=toy_model, scst=True, settings=settings).model
    for name, value in weights(toy_model).items():
        np.testing.assert_array_equal(weights(model)[name], value)
    start, first = csv.DictReader(Path(model, "curves.csv").read_text().splitlines())
    assert (start["epoch"], start["train_reward"]) == ("0", "")
    assert float(first["val_loss"]) > float(start["val_loss"]) and float(first["train_reward"]) > 0


def test_one_run_trains_an_ensemble_of_members_that_differ(toy, toy_model):
    settings = QUICK | {"keywords.folds": 0, "members": [{}, {"fusion": "x", "hidden": 32}]}
    run = zhcap.train(toy, settings=settings)
    assert Path(run.model).name == "cnic-ensemble-inception"
    stored = weights(run.model)
    first, second = (stored[f"predictor.members.{n}.classify.weight"] for n in (0, 1))
    assert not np.array_equal(first, second)
    curves = read_curves([Path(run.model)])
    members = [min(value for _, value in curve.validation) for curve in curves]
    assert len(members) == 2 and run.perplexity < np.mean(members)
    (caption,) = zhcap.load(run.model).caption(load_dataset(toy).examples[0].file)
    assert "形" in caption.caption and caption.keywords
    assert plan_run(None, {"init": run.model}, None, False)[0].members == settings["members"]
    with pytest.raises(UsageError, match=r"members\.hidden"):
        zhcap.train(toy, settings={"members": [{"hiden": 3}]})


def test_a_model_that_predates_balancing_is_tuned_without_it(toy_model):
    manifest = json.loads(Path(shutil.copytree(toy_model, "old"), "model.json").read_bytes())
    assert manifest["decoder"].pop("balanced")
    Path("old/model.json").write_text(json.dumps(manifest))
    assert not plan_run(None, {"init": "old"}, None, False)[0].decoder["balanced"]
