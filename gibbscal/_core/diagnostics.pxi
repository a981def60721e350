# The quantiles and convergence diagnostics of each column of draws.
#
# The quantiles are exact. For rank normalisation, a long run's draws are grouped in BIN_COUNT bins
# whose members count as tied, which is several times faster than sorting and changes R-hat by
# less than 0.001. Short runs, draws that the bins resolve poorly and unmixed chains are sorted.

cdef extern from * nogil:
    void prefetch "__builtin_prefetch" (const void*)

cdef enum:
    TILE = 16  # columns transposed together: one cache line
    MIN_BINNED_SIZE = 400  # draws over all chains
    MIN_BINNED_LENGTH = 50  # draws in a half chain

STATISTICS = ("lower", "upper", "p_small", "rhat", "ess_bulk", "ess_tail", "ess_mean")

cdef struct Workspace:
    Sample sample
    Histogram histogram
    Halves halves
    float* normal_scores  # of each value, when sorting
    float* series
    uint8_t* indicators


cdef void describe_column(
    Workspace* work, bint may_bin, double tail, float threshold, double* out
) noexcept nogil:
    """Write the STATISTICS of work.sample. If it is sorted, its values are overwritten."""
    cdef Sample* sample = &work.sample
    cdef Halves* halves = &work.halves
    cdef float* values = sample.values
    cdef Py_ssize_t i, size = sample.size
    cdef int32_t small_count = 0, nonzero_count = 0
    for i in range(size):
        small_count += fabsf(values[i]) <= threshold
        nonzero_count += values[i] != ZERO
    out[2] = <double>small_count / size
    load_values(halves, values, work.series)
    cdef Dispersion dispersion = measure_dispersion(halves, work.series)
    out[6] = compute_ess(halves, work.series, dispersion)

    cdef double quantiles[QUANTILE_COUNT]
    cdef Py_ssize_t ranks[2 * QUANTILE_COUNT]
    cdef float neighbours[2 * QUANTILE_COUNT]
    cdef float bin_scores[BIN_COUNT]
    cdef SortedKeys order
    quantiles[:] = [tail, 1 - tail, 0.05, 0.95, 0.5]
    for i in range(QUANTILE_COUNT):
        ranks[2 * i] = min(<Py_ssize_t>(quantiles[i] * (size - 1)), size - 2)
        ranks[2 * i + 1] = ranks[2 * i] + 1
    work.histogram.centre = dispersion.mean
    work.histogram.scale = maximum(1.5 * sqrt(dispersion.pooled), 1e-30)
    cdef bint is_binned = (
        may_bin
        and size >= MIN_BINNED_SIZE
        and 2 * nonzero_count >= MIN_BINNED_SIZE  # sorting skips zeros
        and halves.length >= MIN_BINNED_LENGTH
        and dispersion.pooled < 1e30
        and fill_histogram(sample, &work.histogram)
    )
    if is_binned:
        select_order_statistics(sample, &work.histogram, ranks, neighbours)
        score_bins(sample, &work.histogram, bin_scores)
        load_scores(halves, work.histogram.bins, bin_scores, work.series)
    else:
        order = rank_by_sorting(sample, 0, work.normal_scores)
        for i in range(2 * QUANTILE_COUNT):
            neighbours[i] = get_order_statistic(&order, ranks[i])
        load_values(halves, work.normal_scores, work.series)
    dispersion = measure_dispersion(halves, work.series)
    out[4] = compute_ess(halves, work.series, dispersion)
    for i in range(QUANTILE_COUNT):
        quantiles[i] = neighbours[2 * i] + (quantiles[i] * (size - 1) - ranks[2 * i]) * (
            <double>neighbours[2 * i + 1] - neighbours[2 * i]
        )
    out[0], out[1] = quantiles[0], quantiles[1]
    out[5] = min(compute_quantile_ess(work, quantiles[2]), compute_quantile_ess(work, quantiles[3]))

    if is_binned:
        score_folded_bins(sample, &work.histogram, quantiles[4], bin_scores)
        load_scores(halves, work.histogram.bins, bin_scores, work.series)
    else:
        for i in range(size):
            values[i] = fabs(values[i] - quantiles[4])
        rank_by_sorting(sample, fabs(quantiles[4]), work.normal_scores)
        load_values(halves, work.normal_scores, work.series)
    out[3] = max(
        compute_split_rhat(dispersion), compute_split_rhat(measure_dispersion(halves, work.series))
    )
    if is_binned and out[3] > 1.03:  # the error from binning grows with R-hat - 1
        describe_column(work, False, tail, threshold, out)


cdef double compute_quantile_ess(Workspace* work, double quantile) noexcept nogil:
    load_indicators(&work.halves, work.sample.values, quantile, work.indicators)
    cdef Dispersion dispersion = measure_dispersion(&work.halves, work.indicators)
    return compute_ess(&work.halves, work.indicators, dispersion)


cdef inline void transpose_rows(
    const float* rows, Py_ssize_t row_stride, Py_ssize_t row_count, Py_ssize_t width,
    float* out, Py_ssize_t out_stride,
) noexcept nogil:
    cdef Py_ssize_t row, column
    for row in range(row_count):
        prefetch(rows + (row + 12) * row_stride + width - 1)
        prefetch(rows + (row + 12) * row_stride)
        for column in range(width):
            out[column * out_stride + row] = rows[row * row_stride + column]


def describe_columns(
    const float[:, :, ::1] draws, const float[::1] scores, double tail, float threshold
):
    """Return the STATISTICS (column, statistic) of finite draws (chain, draw, column)."""
    cdef Py_ssize_t chain_count = draws.shape[0], draw_count = draws.shape[1]
    cdef Py_ssize_t column_count = draws.shape[2], size = chain_count * draw_count
    if draw_count < 4 or scores.shape[0] != 2 * size - 1:
        raise ValueError("draws needs 4 draws per chain, and scores needs 2 * size - 1 elements.")
    cdef Py_ssize_t width = min(column_count, <Py_ssize_t>TILE)
    cdef Py_ssize_t pitch = pad_length(draw_count // 2 + 33)
    result = np.empty((column_count, len(STATISTICS)))
    cdef double[:, ::1] out = result
    # An odd multiple of the cache line keeps the rows of a tile in different cache sets.
    cdef float[:, ::1] tile = np.zeros((width, pad_length(size + 8) | VECTOR), np.float32)
    cdef uint64_t[::1] keys = np.empty(size + 1, np.uint64)
    cdef uint8_t[:, ::1] bins = np.zeros((2, size + 8), np.uint8)
    cdef double[:, ::1] moments = np.empty((2, 2 * chain_count))
    cdef float[::1] normal_scores = np.empty(size, np.float32)
    cdef float[::1] series = np.zeros(2 * chain_count * pitch, np.float32)
    cdef uint8_t[::1] indicators = np.zeros(2 * chain_count * pitch, np.uint8)
    cdef Workspace work
    work.sample = Sample(NULL, size, &scores[0], &keys[0])
    work.halves = Halves(
        2 * chain_count, draw_count // 2, pitch, draw_count, &moments[0, 0], &moments[1, 0]
    )
    work.histogram.bins, work.histogram.flags = &bins[0, 0], &bins[1, 0]
    work.normal_scores, work.series, work.indicators = &normal_scores[0], &series[0], &indicators[0]
    cdef Py_ssize_t first = 0, column, stride = tile.shape[1]
    with nogil:
        while first < column_count:
            width = min(width, column_count - first)
            if width == TILE:  # a constant width unrolls the inner loop
                transpose_rows(&draws[0, 0, first], column_count, size, TILE, &tile[0, 0], stride)
            else:
                transpose_rows(&draws[0, 0, first], column_count, size, width, &tile[0, 0], stride)
            for column in range(width):
                work.sample.values = &tile[column, 0]
                describe_column(&work, True, tail, threshold, &out[first + column, 0])
            first += width
    return result
