"""Long screenshots and panoramas."""

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from zhcap.common.arrays import unit
from zhcap.data.photos import MAX_PIECES, read_pieces, read_pixels
from zhcap.data.pieces import pieces
from zhcap.encoders.image import Encoder
from zhcap.specs import SIGLIP2


@given(st.integers(1, 40_000), st.integers(1, 2000), st.integers(1, 3000), st.integers(2, 70))
def test_pieces_lie_within_the_picture_and_reach_both_ends(width, height, length, count):
    boxes = np.array(pieces((width, height), length, count))
    assert boxes[0, :2].tolist() == [0, 0] and boxes[-1, 2:].tolist() == [width, height]
    assert (boxes[:, 2:] > boxes[:, :2]).all() and (boxes[:, 2:] <= (width, height)).all()


def test_only_a_long_picture_is_cut():
    screen = Image.effect_noise((108, 240), 64).resize((1080, 2400))
    assert np.array_equal(read_pieces(screen, 224)[0], [read_pixels(screen, 224)])
    assert len(read_pieces(Image.new("L", (108, 30_000)), 32)[0]) == MAX_PIECES


@pytest.mark.parametrize("is_wide", [True, False])
def test_a_long_picture_looks_like_what_is_in_it(is_wide):
    with Image.open(ROOT / "docs" / "cat.jpg") as photo:
        cat = photo.resize((336, 224) if is_wide else (224, 336))
    strip = Image.fromarray(np.concatenate([cat] * 3, int(is_wide)))
    alone, long = Encoder(SIGLIP2).encode([cat, strip])
    assert unit(alone.pooled.astype(float)) @ unit(long.pooled.astype(float)) > 0.999
    assert long.cells.shape == alone.cells.shape
