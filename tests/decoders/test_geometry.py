"""Boxes, masks and sparsity, on cases small enough to work out by hand."""

import math

import numpy as np
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

from zhcap.config import RegionSettings, Schedule
from zhcap.decoders.geometry import relations, relative_geometry, sinusoids
from zhcap.decoders.image_transformer import ImageTransformerSettings, RelationLayer
from zhcap.decoders.mled import MledSettings, Pyramid
from zhcap.decoders.sparse_geometry import sparsify
from zhcap.decoders.spatial_correlation import mask_softmax
from zhcap.encoders.regions import cut_regions, roi_align, within_photo
from zhcap.networks.layers import Regions
from zhcap.training.loop import learning_rate

LARGE, INSIDE, FAR = [0, 0, 0.5, 0.5], [0.1, 0.1, 0.2, 0.3], [0.9, 0.9, 1, 1]


def relation(first, second):
    masks = relations(torch.tensor([[first, second]]))[0, :, 0, 1].tolist()
    assert sum(masks) == 1
    return ["neighbour", "parent", "child"][masks.index(True)]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (INSIDE, LARGE, "parent"),
        (LARGE, INSIDE, "child"),
        (LARGE, LARGE, "neighbour"),
        (FAR, LARGE, "neighbour"),  # Unclamped, their overlap would be −0.4 × −0.4.
        ([0.31, 0, 0.51, 0.1], LARGE, "parent"),  # 95% inside.
        ([0.33, 0, 0.53, 0.1], LARGE, "neighbour"),  # 85% inside.
    ],
)
def test_what_the_second_box_is_to_the_first(first, second, expected):
    assert relation(first, second) == expected


def test_relative_geometry():
    geometry = relative_geometry(torch.tensor([[LARGE, INSIDE]])).exp()[0]
    # The centres are (0.25, 0.25) and (0.15, 0.2); the sizes, 0.5 × 0.5 and 0.1 × 0.2.
    assert geometry[0, 1].tolist() == pytest.approx([0.2, 0.1, 5, 2.5], rel=1e-5)
    assert geometry[1, 0].tolist() == pytest.approx([1, 0.25, 0.2, 0.4], rel=1e-5)
    assert geometry[0, 0].tolist() == pytest.approx([0.001, 0.001, 1, 1], rel=1e-5)


def test_sinusoids():
    waves = sinusoids(torch.tensor([0.01, 0, 0, 0])).tolist()
    assert len(waves) == 64
    assert [waves[0], waves[4], waves[8], waves[32], waves[40]] == pytest.approx(
        [math.sin(1), math.sin(1000**-0.5), 0, math.cos(1), 1], abs=1e-6
    )


def unpadded(features):
    places = features.shape[:2]
    return Regions(features, torch.zeros(*places, 4), torch.ones(places) > 0, torch.zeros(places))


def test_relation_masks_multiply_after_the_softmax():
    layer = RelationLayer(ImageTransformerSettings(width=2, heads=1), kinds=3).eval()
    layer.output = layer.norm = layer.think = torch.nn.Identity()
    for weight in layer.parameters():
        weight.data.zero_()
    for value, amount in zip(layer.values, (3, 30, 300), strict=True):
        value.bias.data.fill_(amount)
    masks = relations(torch.tensor([[LARGE, INSIDE, FAR]]))
    # Every weight is a third, and is not raised when a mask removes the others.
    found = layer(unpadded(torch.zeros(1, 3, 2)), masks)[0, :, 0]
    assert found.tolist() == pytest.approx([2 + 100, 2 + 10, 3])


@pytest.mark.parametrize(
    ("count", "share", "kept"), [(4, 0.5, 2), (5, 0.5, 3), (10, 0.3, 3), (10, 0.7, 7), (1, 0.3, 1)]
)
def test_sparsity_counts_real_regions_only(count, share, kept):
    real = torch.arange(12)[None] < count
    logits = torch.where(real, torch.arange(12.0), -torch.inf)[None, None]
    survivors = sparsify(logits, real, share).flatten().isfinite().nonzero().flatten()
    assert survivors.tolist() == list(range(count - kept, count))


def test_the_mask_softmax():
    logits = torch.tensor([1.0, 3, 4]).log().requires_grad_()
    assert mask_softmax(logits, 2).tolist() == pytest.approx([0, 3 / 7, 4 / 7])
    assert mask_softmax(logits, 0).tolist() == pytest.approx([1 / 8, 3 / 8, 4 / 8])
    one = mask_softmax(logits, 1)
    assert one.tolist() == pytest.approx([0, 0, 1])
    one[2].backward()
    assert logits.grad.tolist() == pytest.approx([-1 / 16, -3 / 16, 1 / 4])


@pytest.mark.parametrize(("fused", "reached"), [(True, [0, 1, 1]), (False, [0, 0, 1])])
def test_the_top_of_the_pyramid_reaches_one_level_down(fused, reached):
    pyramid = Pyramid(MledSettings(width=64, pyramid=fused)).eval()
    regions = unpadded(torch.randn(1, 3, 64))
    before = pyramid(regions)
    pyramid.layers[2].norm.bias.data += 1
    assert [
        not torch.equal(*pair) for pair in zip(before, pyramid(regions), strict=True)
    ] == reached
    assert [layer.norm.normalized_shape[0] for layer in pyramid.layers] == [64, 32, 16]


@given(st.integers(0, 10**6), st.integers(1, 14), st.integers(1, 14))
def test_roi_align_equals_torchvisions(seed, height, width):
    random = np.random.default_rng(seed)
    cells = random.normal(size=(height, width, 3))
    boxes = within_photo(np.sort(random.random((5, 2, 2)), axis=1).reshape(5, 4))
    expected = torchvision.ops.roi_align(
        torch.tensor(cells).permute(2, 0, 1)[None],
        [torch.tensor(boxes * [width, height, width, height])],
        output_size=1,
        aligned=True,
    )
    assert roi_align(cells, boxes) == pytest.approx(expected.flatten(1).numpy(), abs=1e-5)


def test_a_grid_averages_its_cells():
    regions = cut_regions(np.arange(16.0).reshape(4, 4, 1), None, RegionSettings(grid=2))
    assert regions.tolist() == [
        [2.5, 0, 0, 0.5, 0.5],
        [4.5, 0.5, 0, 1, 0.5],
        [10.5, 0, 0.5, 0.5, 1],
        [12.5, 0.5, 0.5, 1, 1],
    ]


def test_detections_are_ranked_and_padded():
    detections = np.array([[*FAR, 0.1], [0, 0, 0.25, 1, 0.6], [*LARGE, 0.9]])
    regions = cut_regions(np.ones((2, 2, 1)), detections, RegionSettings(least=1, most=4))
    assert regions[:, 1:].tolist() == [[0, 0, 1, 1], LARGE, [0, 0, 0.25, 1], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"halve_every": 3, "cut_to": 0.8}, [1, 1, 1, 0.8, 0.8, 0.8, 0.64, 0.64]),
        ({"halve_every": 1, "hold": 5}, [1, 1, 1, 1, 1, 1, 0.5, 0.25]),
        ({"halve_every": 9, "warmup": 0.25, "warmup_rate": 0.01}, [0.01, 0.01, 1, 1, 1, 1, 1, 1]),
    ],
)
def test_the_papers_schedules(settings, rates):
    schedule = Schedule(**{"epochs": 8, "learning_rate": 1, "warmup": 0} | settings)
    assert [learning_rate(schedule, 10 * epoch, 10) for epoch in range(8)] == pytest.approx(rates)
