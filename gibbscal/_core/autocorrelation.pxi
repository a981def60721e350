# Split R-hat and the effective sample size of one series (Vehtari et al. 2021).
#
# The half chains are not centred. The sums of products are corrected for their means instead, so
# that an indicator series can stay in bytes.

cdef enum:
    EXACT_LAGS = 2048  # beyond this lag, autocorrelations are evaluated at growing intervals
    SEGMENT = 64  # terms summed in each of 32 lanes, as floats or bytes, before widening

ctypedef fused Element:
    float
    uint8_t

cdef struct Halves:
    # A series in half chains, `pitch` elements apart and each followed by at least 33 zeros.
    Py_ssize_t count
    Py_ssize_t length
    Py_ssize_t pitch
    Py_ssize_t draw_count  # of a whole chain, whose middle draw is unused if this is odd
    double* origins  # what was subtracted from each half
    double* means  # of each half as stored

cdef struct Dispersion:
    double mean
    double within  # the mean variance of the halves
    double pooled
    double squared_means  # the sum of `means` squared
    double lag_1_products


cdef inline Py_ssize_t get_half_start(const Halves* halves, Py_ssize_t half) noexcept nogil:
    return half // 2 * halves.draw_count + half % 2 * (halves.draw_count - halves.length)


cdef void load_values(Halves* halves, const float* values, float* series) noexcept nogil:
    cdef Py_ssize_t half, i
    cdef const float* source
    cdef float origin
    for half in range(halves.count):
        source = values + get_half_start(halves, half)
        halves.origins[half] = origin = source[0]
        for i in range(halves.length):
            series[half * halves.pitch + i] = source[i] - origin


cdef void load_scores(
    Halves* halves, const uint8_t* bins, const float* bin_scores, float* series
) noexcept nogil:
    cdef Py_ssize_t half, i
    cdef const uint8_t* source
    for half in range(halves.count):
        source = bins + get_half_start(halves, half)
        halves.origins[half] = 0
        for i in range(halves.length):
            series[half * halves.pitch + i] = bin_scores[source[i]]


cdef void load_indicators(
    Halves* halves, const float* values, double bound, uint8_t* series
) noexcept nogil:
    """Load value <= bound."""
    cdef float limit = bound
    cdef Py_ssize_t half, i, length = halves.length
    cdef const float* source
    cdef uint8_t* row
    if limit > bound:
        limit = nextafterf(limit, -INFINITY)
    for half in range(halves.count):
        source, row = values + get_half_start(halves, half), series + half * halves.pitch
        halves.origins[half] = 0
        for i in range(length):
            row[i] = source[i] <= limit


cdef inline void add_lagged_products(
    const Element* row, Py_ssize_t lag, Py_ssize_t length, double* sums
) noexcept nogil:
    """Add to `sums` the products at `lag`, those at `lag` + 1 and, for a lag of 0, the elements."""
    cdef Element partial[3][32]
    cdef const Element* first
    cdef Py_ssize_t segment, group, lane, index, group_count = (length - lag + 31) // 32
    for segment in range((group_count + SEGMENT - 1) // SEGMENT):
        memset(partial, 0, sizeof(partial))
        for group in range(segment * SEGMENT, min((segment + 1) * SEGMENT, group_count)):
            first = row + 32 * group
            for lane in range(32):
                if Element is float:
                    partial[0][lane] += first[lane] * first[lane + lag]
                    partial[1][lane] += first[lane] * first[lane + lag + 1]
                else:
                    partial[0][lane] += first[lane] & first[lane + lag]
                    partial[1][lane] += first[lane] & first[lane + lag + 1]
                if lag == 0:
                    partial[2][lane] += first[lane]
        for index in range(3 if lag == 0 else 2):
            sums[index] += add_lanes(partial[index])


cdef inline double add_lanes(const Element* lanes) noexcept nogil:
    cdef float partial[8]
    cdef uint16_t count = 0
    cdef Py_ssize_t i
    if Element is float:
        for i in range(8):
            partial[i] = (lanes[i] + lanes[i + 8]) + (lanes[i + 16] + lanes[i + 24])
        for i in range(4):
            partial[i] += partial[i + 4]
        return (partial[0] + partial[2]) + (partial[1] + partial[3])
    else:
        for i in range(32):
            count += lanes[i]
        return count


cdef Dispersion measure_dispersion(Halves* halves, const Element* series) noexcept nogil:
    """Return the variances within and over the halves, and set their means."""
    cdef double sums[3]
    cdef double mean, total = 0, squares = 0, squared_means = 0
    cdef Py_ssize_t half, n = halves.length, count = halves.count
    sums[0] = sums[1] = 0
    for half in range(count):
        sums[2] = 0
        add_lagged_products(series + half * halves.pitch, 0, n, sums)
        halves.means[half] = sums[2] / n
        squared_means += halves.means[half] * halves.means[half]
        mean = halves.means[half] + (halves.origins[half] - halves.origins[0])
        total += mean
        squares += mean * mean
    cdef double between = max(squares - total * total / count, 0.0) / (count - 1)
    cdef double within = max(sums[0] - n * squared_means, 0.0) / count
    return Dispersion(
        halves.origins[0] + total / count, within / (n - 1), within / n + between,
        squared_means, sums[1],
    )


cdef inline double compute_split_rhat(Dispersion dispersion) noexcept nogil:
    return sqrt(dispersion.pooled / dispersion.within) if dispersion.pooled > 0 else 1


cdef struct LagCursor:
    # The sum over halves of the mean times the first and the last `lag` elements.
    Py_ssize_t lag
    double edges


cdef inline double compute_correlation(
    const Halves* halves,
    const Element* series,
    const Dispersion* dispersion,
    LagCursor* cursor,
    Py_ssize_t lag,
    double products,
) noexcept nogil:
    """Convert the uncentred `products` at `lag`, which must not decrease between calls."""
    cdef Py_ssize_t half, i, n = halves.length
    cdef const Element* row
    for half in range(halves.count):
        row = series + half * halves.pitch
        for i in range(cursor.lag, lag):
            cursor.edges += halves.means[half] * (<double>row[i] + row[n - 1 - i])
    cursor.lag = lag
    products += cursor.edges - (n + lag) * dispersion.squared_means
    return 1 - (dispersion.within - products / (halves.count * n)) / dispersion.pooled


cdef double compute_ess(
    const Halves* halves, const Element* series, Dispersion dispersion
) noexcept nogil:
    """Apply Geyer's initial monotone sequence to the series that was last measured."""
    cdef double size = halves.count * halves.length
    if not dispersion.pooled > 0:
        return size
    cdef LagCursor cursor = LagCursor(0, 0)
    cdef double sums[3]
    cdef double even = 1, pair = INFINITY, time = -1
    cdef double odd = compute_correlation(
        halves, series, &dispersion, &cursor, 1, dispersion.lag_1_products
    )
    cdef Py_ssize_t half, lag = 0, pair_count
    while lag + 4 < halves.length and even + odd > 0:
        pair_count = min(1 + lag // EXACT_LAGS * 16, (halves.length - lag - 3) // 2)
        pair = min(pair, even + odd)
        time += 2 * pair_count * pair
        lag += 2 * pair_count
        sums[0] = sums[1] = 0
        for half in range(halves.count):
            add_lagged_products(series + half * halves.pitch, lag, halves.length, sums)
        even = compute_correlation(halves, series, &dispersion, &cursor, lag, sums[0])
        odd = compute_correlation(halves, series, &dispersion, &cursor, lag + 1, sums[1])
    if even > 0 or even + odd >= 0:
        time += even
    return size / max(time, 1 / log10(size))
