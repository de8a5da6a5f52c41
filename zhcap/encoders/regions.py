"""Regions: boxes on a photo, each with the features that lie under it.

A box is (left, top, right, bottom), as fractions of the photo. A photo's regions are one array
[N, C + 4], each row's features and then its box. Rows of zeros pad it to a fixed N.
"""

import numpy as np

from zhcap.common.arrays import Array
from zhcap.config import RegionSettings

WHOLE_PHOTO = (0.0, 0.0, 1.0, 1.0)
_LEAST_SIDE = 0.004  # Stays above zero in half precision, where zero would mean padding.


def grid_boxes(side: int) -> Array:
    """[side², 4], row by row."""
    top, left = np.divmod(np.arange(side * side), side)
    return np.column_stack([left, top, left + 1, top + 1]) / side


def detected_boxes(detections: Array, settings: RegionSettings) -> Array:
    """The boxes to keep of a detector's [Q, 5] boxes with confidences, surest first.

    The whole photo leads them, because a detector has no box for grass, snow or sky.
    """
    ranked = detections[np.argsort(-detections[:, 4], kind="stable")]
    count = max(settings.least, 1 + int((ranked[:, 4] >= settings.confidence).sum()))
    return np.vstack([WHOLE_PHOTO, ranked[:, :4]])[: min(count, settings.most)]


def roi_align(cells: Array, boxes: Array) -> Array:
    """[N, C]: the mean of bilinear samples of a feature map [H, W, C] within each box."""
    height, width, channels = cells.shape
    rows = _sample_weights(boxes[:, 1], boxes[:, 3], height)
    columns = _sample_weights(boxes[:, 0], boxes[:, 2], width)
    weights = (rows[:, :, None] * columns[:, None, :]).reshape(len(boxes), -1)
    return weights.astype(np.float32) @ cells.reshape(-1, channels).astype(np.float32)


def _sample_weights(starts: Array, ends: Array, cells: int) -> Array:
    """[N, cells]: bilinear sampling is separable, so each axis is worked out alone."""
    spans = (ends - starts)[:, None] * cells
    counts = np.ceil(spans - 1e-6).clip(1)  # About one sample for each cell that a box covers.
    numbers = np.arange(cells)
    places = starts[:, None] * cells + (numbers + 0.5) * spans / counts - 0.5
    nearness = (1 - np.abs(places.clip(0, cells - 1)[:, :, None] - numbers)).clip(0)
    return (nearness * (numbers < counts)[:, :, None]).sum(1) / counts


def within_photo(boxes: Array) -> Array:
    starts = boxes[:, :2].clip(0, 1 - _LEAST_SIDE)
    return np.hstack([starts, np.maximum(boxes[:, 2:].clip(0, 1), starts + _LEAST_SIDE)])


def pad_regions(features: Array, boxes: Array, count: int) -> Array:
    regions = np.zeros((count, features.shape[1] + 4), np.float16)
    regions[: len(boxes)] = np.hstack([features, boxes])[:count]
    return regions


def cut_regions(cells: Array, detections: Array | None, settings: RegionSettings) -> Array:
    """The regions of one photo: a detector's, or else the grid's."""
    if detections is None:
        boxes = grid_boxes(settings.grid)
    else:
        boxes = within_photo(detected_boxes(detections.astype(np.float64), settings))
    return pad_regions(
        roi_align(cells, boxes), boxes, len(boxes) if detections is None else settings.most
    )
