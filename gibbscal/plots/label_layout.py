"""Position point labels so that they do not overlap."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from gibbscal._utils.typing import Floats, Ints
from gibbscal.plots.chart import (
    Label,
    Layer,
    Limits,
    Lines,
    Text,
    estimate_text_width,
    format_label,
)
from gibbscal.plots.style import GREY

# Fractions of the plot area's width or height, at the default figure size.
_EM_WIDTH, _LINE_HEIGHT, _POINT_GAP = 0.026, 0.05, 0.017
_LINE_OFFSETS = (0, 0.6, -0.6, 1.2, -1.2, 2, -2, 3, -3)
_GAP_COUNTS = (1, 6)  # between a point and its label
_COVERED_POINT_COST = 1.5  # in lines of displacement

type Box = tuple[float, ...]  # centre x, centre y, width, height


def lay_out_labels(
    x: Floats, y: Floats, indices: Ints, labels: Sequence[Label], limits: Sequence[Limits]
) -> list[Layer]:
    """Return a text beside each of the points at `indices`, omitting those that do not fit.

    Earlier labels have priority. Each takes the position that is displaced least and covers the
    fewest points, and a displaced label is joined to its point by a leader line.
    """
    origin, end = np.transpose(limits)
    points = (np.column_stack([x, y]) - origin) / (end - origin)
    point_boxes: list[Box] = [(*point, _POINT_GAP, 0.3 * _LINE_HEIGHT) for point in points[indices]]
    boxes: list[Box] = []  # alternately of a text and of its leader line
    layers: list[Layer] = []
    for (point_x, point_y), label in zip(points[indices].tolist(), labels, strict=True):
        size = (_EM_WIDTH * estimate_text_width(format_label(label)), 0.9 * _LINE_HEIGHT)
        candidates = []
        sides = (1, -1) if point_x >= 0.5 else (-1, 1)
        for distance, offset, side in product(_GAP_COUNTS, _LINE_OFFSETS, sides):
            step_x, step_y = side * _POINT_GAP * (distance + abs(offset) / 2), offset * _LINE_HEIGHT
            box = (point_x + step_x + side * size[0] / 2, point_y + step_y, *size)
            leader = (point_x + step_x / 2, point_y + step_y / 2, abs(step_x), abs(step_y))
            if _is_free(box, point_boxes + boxes) and _is_free(leader, boxes[::2]):
                covered_count = (2 * np.abs(points - box[:2]) < size).all(axis=1).sum()
                cost = distance + abs(offset) + _COVERED_POINT_COST * covered_count
                candidates.append((cost, step_x, step_y, box, leader))
        if candidates:
            _, step_x, step_y, *new_boxes = min(candidates, key=lambda candidate: candidate[0])
            boxes += new_boxes
            line = [[point_x, point_y], [point_x + step_x, point_y + step_y]]
            line_x, line_y = (origin + (end - origin) * line).T
            if step_y or abs(step_x) > _POINT_GAP:
                layers.append(Lines(line_x, line_y, GREY, 0.5))
            layers.append(Text(line_x[1], line_y[1], label, "left" if step_x > 0 else "right"))
    return layers


def _is_free(box: Box, occupied: Sequence[Box]) -> bool:
    """Return True if `box` lies inside the plot area and intersects no `occupied` box."""
    x, y, width, height = box
    return (
        width / 2 <= x <= 1 - width / 2
        and height / 2 <= y <= 1
        and not any(
            abs(x - other_x) < (width + other_width) / 2
            and abs(y - other_y) < (height + other_height) / 2
            for other_x, other_y, other_width, other_height in occupied
        )
    )
