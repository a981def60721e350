# Order statistics and normal scores of one parameter's draws, by sorting or from a histogram.

cdef extern from "numpy/arrayobject.h":
    ctypedef int (*Sorter "PyArray_SortFunc *")(void*, cnp.npy_intp, void*) noexcept nogil
    ctypedef struct PyArray_ArrFuncs:
        Sorter sort[1]
    PyArray_ArrFuncs* PyDataType_GetArrFuncs(cnp.dtype)

# NumPy's sort, which is vectorised and needs no GIL.
cdef Sorter sort_words = PyDataType_GetArrFuncs(np.dtype(np.uint64)).sort[0]
if sort_words == NULL:
    raise ImportError(f"NumPy {np.__version__} has no sort function for uint64 in its C API.")

cdef enum:
    BIN_COUNT = 256
    HALF_RANGE = 127  # bins on each side of the mean. The other two give the value 0 its own bin
    QUANTILE_COUNT = 5

cdef struct Sample:
    float* values
    Py_ssize_t size
    const float* scores  # the normal score of each rank, in steps of 0.5
    uint64_t* keys  # a work array of size + 1 elements

cdef struct SortedKeys:
    # The keys in order, without the copies of one value that may be very frequent.
    const uint64_t* keys
    Py_ssize_t below_count
    Py_ssize_t tie_count
    float tied_value

cdef struct Histogram:
    uint8_t* bins  # of each value
    uint8_t* flags  # a work array, padded with at least 8 zeros
    float centre
    float scale
    int32_t zero_bin
    int32_t starts[BIN_COUNT + 1]  # the number of values in all lower bins


cdef inline uint64_t encode_key(float x, Py_ssize_t index) noexcept nogil:
    """Return a key that sorts as x does, with `index` in its low half."""
    cdef uint32_t bits = to_bits(x)
    return <uint64_t>(bits ^ (<uint32_t>(<int32_t>bits >> 31) | 0x80000000U)) << 32 | index


cdef inline float decode_key(uint64_t key) noexcept nogil:
    cdef uint32_t bits = key >> 32
    return from_bits(bits ^ (<uint32_t>(<int32_t>~bits >> 31) | 0x80000000U))


cdef SortedKeys rank_by_sorting(const Sample* sample, float tied_value, float* out) noexcept nogil:
    """Write the normal scores of the values' ranks to `out`. Ties get their mean rank."""
    cdef uint64_t* keys = sample.keys
    cdef const float* values = sample.values
    cdef Py_ssize_t i, end, start = 0, count = 0, below_count = 0
    cdef float score
    for i in range(sample.size):
        keys[count] = encode_key(values[i], i)
        count += values[i] != tied_value
        below_count += values[i] < tied_value
    cdef Py_ssize_t tie_count = sample.size - count
    if tie_count:
        score = sample.scores[2 * below_count + tie_count - 1]
        for i in range(sample.size):
            out[i] = score
    sort_words(keys, count, NULL)
    while start < count:
        end = start + 1
        while end < count and keys[end] >> 32 == keys[start] >> 32:
            end += 1
        score = sample.scores[start + end - 1 + (2 * tie_count if start >= below_count else 0)]
        for i in range(start, end):
            out[<uint32_t>keys[i]] = score
        start = end
    return SortedKeys(keys, below_count, tie_count, tied_value)


cdef inline float get_order_statistic(const SortedKeys* order, Py_ssize_t rank) noexcept nogil:
    if rank < order.below_count:
        return decode_key(order.keys[rank])
    if rank < order.below_count + order.tie_count:
        return order.tied_value
    return decode_key(order.keys[rank - order.tie_count])


cdef inline int32_t compute_bin(float x, float centre, float scale) noexcept nogil:
    """Return a bin that is non-decreasing in x, even after rounding. Bins widen in the tails."""
    cdef float half_range = HALF_RANGE
    cdef float offset = half_range - half_range * scale / (fabsf(x - centre) + scale)
    cdef float position = half_range + copysignf(maximum(offset, 0), x - centre)
    return <int32_t>minimum(position, 2 * HALF_RANGE - 1) + (x >= ZERO) + (x > ZERO)


cdef inline float compute_bin_midpoint(const Histogram* histogram, int32_t index) noexcept nogil:
    if index == histogram.zero_bin:
        return ZERO
    cdef float t = (index - 2 * (index > histogram.zero_bin) + HALF) / HALF_RANGE - ONE
    return histogram.centre + histogram.scale * t / (ONE - fabsf(t))


cdef bint fill_histogram(const Sample* sample, Histogram* histogram) noexcept nogil:
    """Bin the values. Return False if a bin, other than that of 0, holds over about 3% of them."""
    cdef int32_t counts[2][BIN_COUNT]  # two, so that consecutive increments are independent
    cdef const float* values = sample.values
    cdef uint8_t* bins = histogram.bins
    cdef float centre = histogram.centre, scale = histogram.scale
    cdef Py_ssize_t i, size = sample.size
    cdef int32_t count, max_count = 0
    for i in range(size):
        bins[i] = compute_bin(values[i], centre, scale)
    memset(counts, 0, sizeof(counts))
    for i in range(size // 4):
        counts[0][bins[4 * i]] += 1
        counts[1][bins[4 * i + 1]] += 1
        counts[0][bins[4 * i + 2]] += 1
        counts[1][bins[4 * i + 3]] += 1
    for i in range(size & -4, size):
        counts[0][bins[i]] += 1
    histogram.zero_bin = compute_bin(0, centre, scale)
    histogram.starts[0] = 0
    for i in range(BIN_COUNT):
        count = counts[0][i] + counts[1][i]
        histogram.starts[i + 1] = histogram.starts[i] + count
        max_count = max(max_count, 0 if i == histogram.zero_bin else count)
    return max_count <= size // 32 + 4


cdef inline int32_t find_bin(const Histogram* histogram, Py_ssize_t rank) noexcept nogil:
    cdef int32_t i, index = 0, limit = rank
    for i in range(BIN_COUNT):
        index += histogram.starts[i + 1] <= limit
    return index


cdef void select_order_statistics(
    const Sample* sample, const Histogram* histogram, const Py_ssize_t* ranks, float* out
) noexcept nogil:
    """Find the exact values at QUANTILE_COUNT pairs of adjacent ranks, sorting only their bins."""
    cdef int32_t indices[2 * QUANTILE_COUNT]
    cdef uint8_t first[QUANTILE_COUNT]
    cdef uint8_t lengths[QUANTILE_COUNT]
    cdef const uint8_t* bins = histogram.bins
    cdef uint8_t* flags = histogram.flags
    cdef uint8_t flag, zero_bin = histogram.zero_bin
    cdef uint64_t word
    cdef Py_ssize_t i, j, position, size = sample.size, count = 0
    for j in range(2 * QUANTILE_COUNT):
        indices[j] = find_bin(histogram, ranks[j])
    for j in range(QUANTILE_COUNT):
        first[j], lengths[j] = indices[2 * j], indices[2 * j + 1] - indices[2 * j]
    for i in range(size):
        flag = 0
        for j in range(QUANTILE_COUNT):
            flag |= <uint8_t>(bins[i] - first[j]) <= lengths[j]
        flags[i] = flag & (bins[i] != zero_bin)
    for i in range(0, size, 8):
        memcpy(&word, flags + i, 8)
        if word:
            for j in range(i, i + 8):
                sample.keys[count] = encode_key(sample.values[j], j)
                count += flags[j]
    sort_words(sample.keys, count, NULL)
    for j in range(2 * QUANTILE_COUNT):
        out[j] = ZERO
        if indices[j] != zero_bin:
            position = 0
            while bins[<uint32_t>sample.keys[position]] != indices[j]:
                position += 1
            out[j] = decode_key(sample.keys[position + ranks[j] - histogram.starts[indices[j]]])


cdef void score_bins(const Sample* sample, const Histogram* histogram, float* out) noexcept nogil:
    """Write the normal score of each bin's mean rank. That of an empty bin is arbitrary."""
    cdef Py_ssize_t i, last = 2 * sample.size - 2
    for i in range(BIN_COUNT):
        out[i] = sample.scores[min(max(histogram.starts[i] + histogram.starts[i + 1] - 1, 0), last)]


cdef void score_folded_bins(
    const Sample* sample, const Histogram* histogram, float median, float* out
) noexcept nogil:
    """Do the same for the ranks of |value - median|, merging outwards from the median's bin."""
    cdef float distances[BIN_COUNT + 2]
    cdef int32_t index = compute_bin(median, histogram.centre, histogram.scale)
    cdef int32_t i, count, left = index - 1, right = index + 1
    cdef Py_ssize_t rank = 0, last = 2 * sample.size - 2
    cdef bint goes_left
    for i in range(BIN_COUNT):
        distances[i + 1] = minimum(fabsf(compute_bin_midpoint(histogram, i) - median), 1e38)
    distances[0] = distances[BIN_COUNT + 1] = INFINITY
    for _ in range(BIN_COUNT):
        count = histogram.starts[index + 1] - histogram.starts[index]
        out[index] = sample.scores[min(max(2 * rank + count - 1, 0), last)]
        rank += count
        goes_left = distances[left + 1] < distances[right + 1]
        index = left if goes_left else right
        left -= goes_left
        right += 1 - goes_left
