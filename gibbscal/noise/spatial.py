"""Average each spot's neighbours on the slide."""

import numpy as np

from gibbscal._utils.typing import Floats, Ints

_KERNEL_SD = 2.5  # spots
_PRIOR_WEIGHT = 0.5  # shrinks the mean of few neighbours towards 0
_MAX_CELLS_PER_SPOT = 16
_MAX_SIDE = 4096


class NeighbourSmoother:
    """A Gaussian-weighted mean of the other spots in a spot's block."""

    def __init__(self, cells: Ints, shape: tuple[int, ...]) -> None:
        self._cells, self._shape = cells, shape
        offsets = [np.subtract.outer(np.arange(size), np.arange(size)) for size in shape[1:]]
        self._row_kernel, self._column_kernel = (
            np.where(np.abs(offset) <= 3 * _KERNEL_SD, np.exp(-((offset / _KERNEL_SD) ** 2) / 2), 0)
            .astype(np.float32)
            for offset in offsets
        )  # fmt: skip

    @classmethod
    def from_layout(cls, layout: Ints | None) -> NeighbourSmoother | None:
        """Return the smoother for (spot, 3) positions, or None unless they form a dense grid."""
        if layout is None:
            return None
        indices = [np.unique(column, return_inverse=True)[1] for column in layout.T]
        shape = tuple(int(column.max()) + 1 for column in indices)
        if np.prod(shape) > _MAX_CELLS_PER_SPOT * len(layout) or max(shape[1:]) > _MAX_SIDE:
            return None
        return cls(np.ravel_multi_index(indices, shape), shape)

    def average_neighbours(self, values: Floats, weights: Floats) -> Floats:
        """Return the neighbours' mean of finite `values`, for `weights` of about 1."""
        products = np.array([values * weights, weights], dtype=np.float32)
        grid = np.zeros((2, np.prod(self._shape)), dtype=np.float32)
        grid[:, self._cells] = products
        sums = self._row_kernel @ grid.reshape(2, *self._shape) @ self._column_kernel
        others = sums.reshape(2, -1).take(self._cells, axis=1) - grid.take(self._cells, axis=1)
        return others[0] / (others[1] + _PRIOR_WEIGHT)
