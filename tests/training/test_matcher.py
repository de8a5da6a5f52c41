import json

import numpy as np
import pytest
import torch
from conftest import run
from hypothesis import given
from hypothesis import strategies as st

import zhcap
from zhcap.config import MatcherSettings
from zhcap.errors import ModelError
from zhcap.evaluation.metrics.recall import ranks, recalls
from zhcap.networks.matcher import Matcher, WeightControl
from zhcap.training.matcher_trainer import Hinge

WEIGHTINGS = ["controlled", "unnormalized", "mean"]


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_a_score_depends_on_its_pair_alone(weighting):
    torch.manual_seed(0)
    matcher = Matcher(MatcherSettings(weighting=weighting, width=16), 6, 20).eval()
    regions, tokens = torch.rand(3, 5, 10), torch.randint(1, 20, (2, 7))
    regions[0, 2:], tokens[1, 3:] = 0, 0
    together = matcher(regions, tokens, tokens > 0)
    alone = matcher(regions[:1, :2], tokens[1:, :3], tokens[1:, :3] > 0)
    assert together[0, 1].item() == pytest.approx(alone.item(), abs=1e-6)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_weight_control_is_the_papers_sum(weighting):
    torch.manual_seed(0)
    compare = WeightControl(MatcherSettings(weighting=weighting, width=4, similarity=3)).eval()
    regions, words, (photo, sentence) = (
        torch.nn.functional.normalize(torch.randn(count, 4)) for count in (1, 3, 2)
    )
    # With one region, every word attends to it.
    local, whole = compare.local((regions - words) ** 2), compare.whole((photo - sentence) ** 2)
    vectors = torch.nn.functional.normalize(torch.cat([local, whole[None]]))
    weights = torch.ones(4, 1) if weighting == "mean" else compare.gate(vectors).sigmoid()
    weights = weights if weighting == "unnormalized" else weights / weights.sum()
    expected = compare.score((weights * vectors).sum(0)).sigmoid()
    photos = regions[None], torch.zeros(1, 1), photo[None]
    found = compare(*photos, words, torch.zeros(3).long(), sentence[None])
    assert found.item() == pytest.approx(expected.item(), abs=1e-4)


def test_the_hinge_turns_from_all_negatives_to_the_hardest():
    scores = torch.tensor([[0.5, 0.4, 0.6], [0, 1, 0], [0, 0, 1]])
    hinge = Hinge(None, None, None, None, MatcherSettings(all_negatives=1))
    negative = ~torch.eye(3, dtype=torch.bool)
    assert hinge.loss(scores, negative).item() == pytest.approx(0.1 + 0.3)
    hinge.epoch = 1
    assert hinge.loss(scores, negative).item() == pytest.approx(0.3)


@given(st.integers(0, 10**6), st.integers(1, 15), st.integers(1, 6))
def test_recall_from_blocks_equals_sorting_the_whole(seed, photos, blocks):
    random = np.random.default_rng(seed)
    photo_of = np.repeat(range(photos), random.integers(1, 4, photos))
    scores = random.random((photos, len(photo_of)))
    to_photo = (np.argsort(-scores, 0) == photo_of).argmax(0)
    to_sentence = (photo_of[np.argsort(-scores, 1)] == np.arange(photos)[:, None]).argmax(1)
    found = ranks(np.array_split(scores, blocks, 1), photo_of, photos)
    assert recalls(*found) == recalls(to_photo, to_sentence)


def test_a_tie_is_no_hit():
    assert recalls(*ranks([np.ones((20, 20))], np.arange(20), 20)).rsum == 0


def test_a_matcher_learns_the_toy_set_and_is_no_captioner(toy_matcher):
    found = json.loads(run("evaluate", "--model", toy_matcher, "--json").stdout)
    assert found["sentence_to_photo"]["r5"] > 80  # Chance is 10.
    assert found["rsum"] == pytest.approx(
        sum(found["sentence_to_photo"].values()) + sum(found["photo_to_sentence"].values())
    )
    with pytest.raises(ModelError, match="is a matcher"):
        zhcap.load(toy_matcher)


class OneOfTwo:
    """A process's view of a job of two, given what the sum over both comes to."""

    num_processes, device = 2, "cpu"

    def __init__(self, index, total):
        self.process_index, self.reduce = index, lambda *_: total


def test_two_processes_see_all_the_negatives_of_a_batch():
    table = torch.rand(7, 7, generator=torch.Generator().manual_seed(0), requires_grad=True)
    items, settings = np.arange(7), MatcherSettings(all_negatives=0)
    views = [OneOfTwo(index, table.detach()) for index in (0, 1)]
    hinges = [Hinge(None, lambda p, s: table[p][:, s], items, view, settings) for view in views]
    shared, whole = sum(h(items) for h in hinges), hinges[0].loss(table, ~torch.eye(7).bool())
    torch.testing.assert_close(shared, whole)
    torch.testing.assert_close(*(torch.autograd.grad(loss, table) for loss in (shared, whole)))
