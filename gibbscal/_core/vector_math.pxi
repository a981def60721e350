# Single-precision functions without branches or calls, so that loops over them vectorise.
# Their polynomials are minimax fits of the relative error.

# Cython writes every literal as a double, which would halve the width of a vector.
cdef extern from * nogil:
    const float ZERO "0.0f"
    const float HALF "0.5f"
    const float ONE "1.0f"
    const float TWO "2.0f"
    const float ROUNDER "12582912.0f"  # 1.5 * 2^23: adding it leaves an integer in the low bits
    int count_trailing_zeros "__builtin_ctz" (unsigned int)

cdef enum:
    MAX_EXPONENT = 60


cdef inline Py_ssize_t pad_length(Py_ssize_t n) noexcept nogil:
    return (n + VECTOR - 1) & -VECTOR


cdef inline Py_ssize_t count_blocks(Py_ssize_t gene_count) noexcept nogil:
    return (gene_count + BLOCK - 1) // BLOCK


cdef inline Py_ssize_t get_block_length(Py_ssize_t gene_count, Py_ssize_t block) noexcept nogil:
    return pad_length(min(gene_count - block * BLOCK, <Py_ssize_t>BLOCK))


cdef inline uint32_t to_bits(float x) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &x, 4)
    return bits


cdef inline float from_bits(uint32_t bits) noexcept nogil:
    cdef float x
    memcpy(&x, &bits, 4)
    return x


cdef inline float maximum(float x, float bound) noexcept nogil:
    return x if x > bound else bound


cdef inline float minimum(float x, float bound) noexcept nogil:
    return x if x < bound else bound


cdef inline float clamp(float x, float limit) noexcept nogil:
    return minimum(maximum(x, -limit), limit)


cdef inline float square(float x) noexcept nogil:
    return x * x


cdef inline float muladd(float a, float b, float c) noexcept nogil:
    return a * b + c


cdef inline float approximate_rsqrt(float x) noexcept nogil:
    """Return 1 / sqrt(x) to within 4%, by halving and negating the exponent."""
    return from_bits(0x5F376430U - (to_bits(x) >> 1))


cdef inline float vector_exp(float x) noexcept nogil:
    """Return exp(x), with x clamped to ±60 so that products of results stay normal numbers."""
    x = clamp(x, MAX_EXPONENT)
    cdef float shifted = muladd(x, 1.4426950408889634, ROUNDER)
    cdef float power = shifted - ROUNDER
    cdef float r = muladd(power, -0.693145751953125, x)  # log 2, in two parts
    r = muladd(power, -1.4286068203094173e-6, r)
    cdef float z = r * r
    cdef float series = muladd(z, 0.00138146121, muladd(r, 0.00836871801, 0.041668388))
    series = muladd(series, z, muladd(r, 0.166665206, 0.499999934))
    return from_bits(to_bits(ONE + muladd(series, z, r)) + (to_bits(shifted) << 23))


cdef inline float compute_exp2_slope(float r) noexcept nogil:
    """Return (2^r - 1) / r for |r| <= 1 / 2."""
    cdef float z = r * r
    cdef float series = muladd(r, 0.000154035214, 0.00133907407)
    series = muladd(series, z, muladd(r, 0.00961823749, 0.0555035742))
    return muladd(series, z, muladd(r, 0.240226498, 0.693147188))


cdef inline float vector_exp2(float x) noexcept nogil:
    """Return 2^x for |x| < 126. It is faster than vector_exp."""
    cdef float shifted = x + ROUNDER
    cdef float r = x - (shifted - ROUNDER)
    return from_bits(to_bits(muladd(compute_exp2_slope(r), r, ONE)) + (to_bits(shifted) << 23))


cdef inline float vector_exp2m1(float x) noexcept nogil:
    """Return 2^x - 1 for x >= 0. The integer part of x is clamped to 86, since 2^86 < exp(60)."""
    cdef float shifted = x + ROUNDER
    cdef float r = x - (shifted - ROUNDER)
    cdef uint32_t exponent = min(to_bits(shifted), to_bits(ROUNDER) + 86) << 23
    cdef float power = from_bits(to_bits(ONE) + exponent)
    return muladd(compute_exp2_slope(r), r * power, power - ONE)


cdef void compute_exp(const float* x, float* out, Py_ssize_t n) noexcept nogil:
    """Set out = exp(x). A separate short loop pipelines better than a fused long one."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = vector_exp(x[i])


cdef inline float vector_log(float x) noexcept nogil:
    """Return log(x) for a positive normal x, from 2 artanh((m - 1) / (m + 1))."""
    cdef int32_t power = <int32_t>(to_bits(x) - to_bits(0.7071067811865476)) >> 23
    cdef float m = from_bits(to_bits(x) - (<uint32_t>power << 23))
    cdef float s = (m - ONE) / (m + ONE)
    cdef float z = s * s
    cdef float series = muladd(z, 0.298719094, 0.399775354)
    series = muladd(series, z, 0.666667764)
    series = muladd(series, z, 2)
    return muladd(<float>power, 0.6931471805599453, series * s)


cdef inline float vector_sin(float x) noexcept nogil:
    """Return sin(x) for |x| <= pi / 2."""
    cdef float z = x * x
    cdef float series = muladd(z, 2.60577617e-06, -0.00019809601)
    series = muladd(series, z, 0.00833306622)
    series = muladd(series, z, -0.166666595)
    return muladd(series * z, x, x)


cdef inline float vector_cos(float x) noexcept nogil:
    """Return cos(x) for |x| <= pi / 2."""
    return vector_sin(<float>1.5707963267948966 - fabsf(x))


cdef inline Py_ssize_t find_flagged(
    const int32_t* flags, int32_t* indices, Py_ssize_t n
) noexcept nogil:
    """Write the indices of the flags that equal 1 to `indices`, and return their count."""
    cdef Py_ssize_t first, count = 0
    cdef int32_t lane
    cdef uint32_t bits
    for first in range(0, n, 32):
        bits = 0
        # GCC would unroll a loop of a fixed, short length instead of vectorising it.
        for lane in range(min(pad_length(n) - first, 32)):
            bits |= <uint32_t>flags[first + lane] << lane
        while bits:
            indices[count] = first + count_trailing_zeros(bits)
            count += indices[count] < n  # the padding has flags too
            bits &= bits - 1
    return count


cdef struct LaneSum:
    # One partial sum per lane, because the compiler may not reorder a scalar reduction.
    double lanes[VECTOR]


cdef inline void clear_sums(LaneSum* sums, Py_ssize_t count) noexcept nogil:
    memset(sums, 0, count * sizeof(LaneSum))


cdef inline void add_products(
    LaneSum* accumulator, const float* a, const float* b, Py_ssize_t n
) noexcept nogil:
    cdef float partial[VECTOR]
    cdef Py_ssize_t group, lane
    for lane in range(VECTOR):
        partial[lane] = ZERO
    for group in range(n // VECTOR):
        for lane in range(VECTOR):
            partial[lane] += a[group * VECTOR + lane] * b[group * VECTOR + lane]
    for lane in range(VECTOR):
        accumulator.lanes[lane] += partial[lane]


cdef inline double reduce_sum(const LaneSum* accumulator) noexcept nogil:
    cdef double value = 0
    cdef Py_ssize_t lane
    for lane in range(VECTOR):
        value += accumulator.lanes[lane]
    return value
