"""Sparse L D L' solution of each gene's normal equations, with its own missing values.

Every gene shares one sparsity pattern, so a tile of genes is factorised together: each entry of
the factor is a vector over the tile's genes, and every inner loop runs along that vector.
"""

from libc.math cimport NAN, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

import numpy as np

cdef enum:
    TILE = 64

ctypedef double Vector[TILE]

# A pivot below this share of its diagonal entry marks a column that depends on earlier ones.
cdef double MIN_RELATIVE_PIVOT = 1e-10
cdef double ESTIMABILITY_TOLERANCE = 1e-6
cdef double MIN_RELATIVE_RSS = 1e-22


cdef inline void add_scaled(double* target, double scale, const double* source) noexcept nogil:
    cdef int lane
    for lane in range(TILE):
        target[lane] += scale * source[lane]


cdef inline void subtract_product(
    double* target, const double* first, const double* second
) noexcept nogil:
    cdef int lane
    for lane in range(TILE):
        target[lane] -= first[lane] * second[lane]


cdef class NormalEquations:
    """The workspace for one design. An instance must not be shared between threads.

    `matrix` is (row, column), with columns of similar norm in elimination order. `pattern` is
    (column, column), and True on and above the diagonal wherever L' can be non-zero.
    """

    cdef Py_ssize_t row_count, column_count
    cdef const double[::1] weights
    # The matrix in compressed sparse row form.
    cdef const int64_t[::1] row_starts, row_columns
    cdef const double[::1] row_values
    # The upper triangle likewise; each column's first entry is its diagonal.
    cdef const int64_t[::1] factor_starts, factor_columns
    cdef const int64_t[:, ::1] entry_indices
    # Each of these is (..., TILE).
    cdef double[:, ::1] factor, inverse_pivots, coefficients, tile_weights, tile_values, solved

    def __init__(self, matrix, weights, pattern):
        self.row_count, self.column_count = matrix.shape
        self.weights = weights
        self.row_starts = np.append(0, np.count_nonzero(matrix, axis=1).cumsum())
        self.row_columns = matrix.nonzero()[1].copy()
        self.row_values = matrix[matrix != 0]
        self.factor_starts = np.append(0, pattern.sum(axis=1).cumsum())
        self.factor_columns = pattern.nonzero()[1].copy()
        self.entry_indices = pattern.cumsum().reshape(pattern.shape) - 1
        self.factor = np.empty((pattern.sum(), TILE))
        self.inverse_pivots, self.coefficients, self.solved = np.empty((3, len(pattern), TILE))
        self.tile_weights, self.tile_values = np.zeros((2, self.row_count, TILE))

    def fit_genes(
        self,
        const double[:, ::1] values,
        const double[:, ::1] contrasts,
        double[:, ::1] estimate,
        double[:, ::1] variance,
        double[:, :, ::1] covariance,
        double[:, ::1] residuals,
        double[::1] rss,
        int64_t[::1] df,
    ):
        """Fill the output arrays for (row, gene) `values`.

        `covariance` may be None, and `residuals` may have no rows.
        """
        cdef Py_ssize_t tile, start, width, index
        cdef Py_ssize_t gene_count = values.shape[1], contrast_count = contrasts.shape[0]
        cdef bint is_complete, was_complete = False, has_covariance = covariance is not None
        cdef double[:, :, ::1] all_solved = np.empty(
            (contrast_count * has_covariance, self.column_count, TILE)
        )
        with nogil:
            for tile in range((gene_count + TILE - 1) // TILE):
                start = tile * TILE
                width = min(TILE, gene_count - start)
                is_complete = self.load_tile(&values[0, start], gene_count, width)
                if not (is_complete and was_complete):
                    self.factorise_tile()
                was_complete = is_complete
                self.solve_coefficients()
                self.store_residuals(
                    &residuals[0, start] if residuals.shape[0] else NULL,
                    gene_count, width, &rss[start], &df[start]
                )
                for index in range(contrast_count):
                    self.store_contrast(
                        &contrasts[index, 0], width, &estimate[index, start],
                        &variance[index, start],
                    )
                    if has_covariance:
                        memcpy(
                            &all_solved[index, 0, 0], &self.solved[0, 0],
                            self.column_count * sizeof(Vector),
                        )
                        self.store_covariance(all_solved, index, covariance, start, width)

    cdef bint load_tile(
        self, const double* values, Py_ssize_t stride, Py_ssize_t width
    ) noexcept nogil:
        """Copy a tile, with weight and value 0 where missing. Return whether nothing is."""
        cdef Py_ssize_t row, lane, missing_count = 0
        cdef double value, weight
        cdef double* tile_weights
        cdef double* tile_values
        for row in range(self.row_count):
            weight = self.weights[row]
            tile_weights, tile_values = &self.tile_weights[row, 0], &self.tile_values[row, 0]
            for lane in range(width):
                value = values[row * stride + lane]
                tile_weights[lane] = weight if value == value else 0.0
                tile_values[lane] = value if value == value else 0.0
                missing_count += value != value
        return missing_count == 0

    cdef void factorise_tile(self) noexcept nogil:
        """Accumulate X' W X, and overwrite it with L'. A dependent column gets 1 / D = 0."""
        cdef Py_ssize_t row, column, first, second, end, lane
        cdef const int64_t* entries
        cdef double* inverse
        cdef double* pivot
        cdef Vector multiplier
        memset(&self.factor[0, 0], 0, self.factor.shape[0] * sizeof(Vector))
        for row in range(self.row_count):
            end = self.row_starts[row + 1]
            for first in range(self.row_starts[row], end):
                entries = &self.entry_indices[self.row_columns[first], 0]
                for second in range(first, end):
                    add_scaled(
                        &self.factor[entries[self.row_columns[second]], 0],
                        self.row_values[first] * self.row_values[second],
                        &self.tile_weights[row, 0],
                    )
        for column in range(self.column_count):  # The diagonal sets the threshold of each pivot.
            pivot = &self.factor[self.factor_starts[column], 0]
            memcpy(&self.inverse_pivots[column, 0], pivot, sizeof(Vector))
        for column in range(self.column_count):
            inverse = &self.inverse_pivots[column, 0]
            pivot = &self.factor[self.factor_starts[column], 0]
            for lane in range(TILE):
                inverse[lane] = (
                    1 / pivot[lane] if pivot[lane] > MIN_RELATIVE_PIVOT * inverse[lane] else 0.0
                )
            end = self.factor_starts[column + 1]
            for first in range(self.factor_starts[column] + 1, end):
                for lane in range(TILE):
                    multiplier[lane] = self.factor[first, lane] * inverse[lane]
                entries = &self.entry_indices[self.factor_columns[first], 0]
                for second in range(first, end):
                    subtract_product(
                        &self.factor[entries[self.factor_columns[second]], 0],
                        multiplier,
                        &self.factor[second, 0],
                    )
                memcpy(&self.factor[first, 0], multiplier, sizeof(Vector))

    cdef void substitute_forward(self, double* vectors, Py_ssize_t first_column) noexcept nogil:
        """Multiply (column, TILE) `vectors`, which are 0 before `first_column`, by L^-1."""
        cdef Py_ssize_t column, entry
        for column in range(first_column, self.column_count):
            for entry in range(self.factor_starts[column] + 1, self.factor_starts[column + 1]):
                subtract_product(
                    vectors + self.factor_columns[entry] * TILE,
                    &self.factor[entry, 0],
                    vectors + column * TILE,
                )

    cdef void solve_coefficients(self) noexcept nogil:
        """Solve L D L' b = X' W y, with b = 0 for dependent columns."""
        cdef Py_ssize_t row, column, entry, lane
        cdef Vector weighted
        cdef double* coefficients = &self.coefficients[0, 0]
        memset(coefficients, 0, self.column_count * sizeof(Vector))
        for row in range(self.row_count):
            for lane in range(TILE):
                weighted[lane] = self.tile_weights[row, lane] * self.tile_values[row, lane]
            for entry in range(self.row_starts[row], self.row_starts[row + 1]):
                add_scaled(
                    coefficients + self.row_columns[entry] * TILE, self.row_values[entry], weighted
                )
        self.substitute_forward(coefficients, 0)
        for column in range(self.column_count - 1, -1, -1):
            for lane in range(TILE):
                coefficients[column * TILE + lane] *= self.inverse_pivots[column, lane]
            for entry in range(self.factor_starts[column] + 1, self.factor_starts[column + 1]):
                subtract_product(
                    coefficients + column * TILE,
                    &self.factor[entry, 0],
                    coefficients + self.factor_columns[entry] * TILE,
                )

    cdef void store_residuals(
        self, double* residuals, Py_ssize_t stride, Py_ssize_t width, double* rss, int64_t* df
    ) noexcept nogil:
        cdef Py_ssize_t row, column, entry, lane
        cdef double weight, value
        cdef Vector residual, squares, total, count
        for lane in range(TILE):
            squares[lane] = total[lane] = count[lane] = 0
        for row in range(self.row_count):
            memcpy(residual, &self.tile_values[row, 0], sizeof(Vector))
            for entry in range(self.row_starts[row], self.row_starts[row + 1]):
                add_scaled(
                    residual,
                    -self.row_values[entry],
                    &self.coefficients[self.row_columns[entry], 0],
                )
            for lane in range(TILE):
                weight, value = self.tile_weights[row, lane], self.tile_values[row, lane]
                squares[lane] += weight * residual[lane] * residual[lane]
                total[lane] += weight * (1 + value * value)
                count[lane] += 1.0 if weight > 0 else 0.0
                residual[lane] = residual[lane] if weight > 0 else NAN
            if residuals != NULL:
                memcpy(residuals + row * stride, residual, width * sizeof(double))
        for column in range(self.column_count):
            for lane in range(TILE):
                count[lane] -= 1.0 if self.inverse_pivots[column, lane] > 0 else 0.0
        for lane in range(width):
            df[lane] = <int64_t> count[lane]
            rss[lane] = squares[lane]
            if df[lane] == 0 or squares[lane] <= MIN_RELATIVE_RSS * total[lane]:
                rss[lane] = 0

    cdef void store_contrast(
        self, const double* contrast, Py_ssize_t width, double* estimate, double* variance
    ) noexcept nogil:
        """Leave z = L^-1 c in `solved`. c is estimable if z is 0 at every dependent column."""
        cdef Py_ssize_t column, lane, first_column = self.column_count
        cdef double inverse, value, tolerance = 0
        cdef Vector total, squares, error
        for lane in range(TILE):
            total[lane] = squares[lane] = error[lane] = 0
        for column in range(self.column_count):
            for lane in range(TILE):
                self.solved[column, lane] = contrast[column]
            if contrast[column] != 0:
                first_column = min(first_column, column)
                tolerance += ESTIMABILITY_TOLERANCE * fabs(contrast[column])
                add_scaled(total, contrast[column], &self.coefficients[column, 0])
        self.substitute_forward(&self.solved[0, 0], first_column)
        for column in range(first_column, self.column_count):
            for lane in range(TILE):
                inverse, value = self.inverse_pivots[column, lane], self.solved[column, lane]
                squares[lane] += inverse * value * value
                error[lane] += 0.0 if inverse > 0 else fabs(value)
        for lane in range(width):
            estimate[lane] = total[lane] if error[lane] <= tolerance else NAN
            variance[lane] = squares[lane] if error[lane] <= tolerance else NAN

    cdef void store_covariance(
        self,
        double[:, :, ::1] solved,
        Py_ssize_t index,
        double[:, :, ::1] covariance,
        Py_ssize_t start,
        Py_ssize_t width,
    ) noexcept nogil:
        """Store z_index' D^-1 z_other for each other contrast up to `index`."""
        cdef Py_ssize_t other, column, lane
        cdef Vector total
        for other in range(index + 1):
            memset(total, 0, sizeof(Vector))
            for column in range(self.column_count):
                for lane in range(TILE):
                    total[lane] += (
                        solved[index, column, lane]
                        * solved[other, column, lane]
                        * self.inverse_pivots[column, lane]
                    )
            for lane in range(width):
                covariance[start + lane, index, other] = total[lane]
                covariance[start + lane, other, index] = total[lane]
