# Random numbers: Doty-Humphrey's SFC64 in parallel lanes, and NumPy's distributions for scalars.

cdef inline void generate_words(
    Generator* rng, Py_ssize_t lane, uint64_t* out, Py_ssize_t count
) noexcept nogil:
    """Write `count` words of one lane, LANES apart, keeping its state in registers."""
    cdef uint64_t a = rng.a[lane], b = rng.b[lane], c = rng.c[lane], counter = rng.counter[lane]
    cdef uint64_t word
    cdef Py_ssize_t i
    for i in range(count):
        word = a + b + counter
        a, b, c = b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + word
        counter += 1
        out[i * LANES] = word
    rng.a[lane], rng.b[lane], rng.c[lane], rng.counter[lane] = a, b, c, counter


cdef void fill_words(Generator* rng, uint64_t* out, Py_ssize_t n) noexcept nogil:
    """Write at least n words, one from each lane in turn."""
    cdef Py_ssize_t lane, first = 0
    while first + 3 * LANES < n:
        for lane in range(LANES):
            generate_words(rng, lane, out + first + lane, 4)
        first += 4 * LANES
    while first < n:
        for lane in range(LANES):
            generate_words(rng, lane, out + first + lane, 1)
        first += LANES


cdef inline uint32_t get_bits(const void* words, Py_ssize_t index) noexcept nogil:
    """Return the 32-bit element at `index`, without violating strict aliasing."""
    cdef uint32_t bits
    memcpy(&bits, <const char*>words + 4 * index, 4)
    return bits


cdef inline float convert_to_uniform(uint32_t bits) noexcept nogil:
    return minimum(muladd(<int32_t>(bits >> 1), 2.0 ** -31, 2.0 ** -32), 1 - 2.0 ** -24)


cdef void fill_uniforms(Generator* rng, float* out, Py_ssize_t n) noexcept nogil:
    """Write n <= BLOCK uniforms on the open interval (0, 1), two per word."""
    cdef uint64_t words[BLOCK >> 1]
    cdef Py_ssize_t i
    fill_words(rng, words, n // 2)
    for i in range(n):
        out[i] = convert_to_uniform(get_bits(words, i))


cdef inline float convert_to_folded_uniform(uint32_t bits) noexcept nogil:
    """Return a uniform on (0, 1] that is continuous on the circle of 32-bit integers."""
    return fabsf(muladd(<int32_t>bits, 2.0 ** -31, 2.0 ** -32))


cdef void transform_to_normals(const void* words, float* out, Py_ssize_t n) noexcept nogil:
    """Apply the Box-Muller transform, with a half angle, to n / 2 radii and then n / 2 angles."""
    cdef float squared_radii[BLOCK >> 1]
    cdef float radius, angle, sine
    cdef Py_ssize_t i, half = n // 2
    for i in range(half):
        squared_radii[i] = -TWO * vector_log(convert_to_folded_uniform(get_bits(words, i)))
    for i in range(half):
        radius = sqrtf(squared_radii[i])
        angle = <float>(M_PI * 2.0 ** -32) * <float><int32_t>get_bits(words, half + i)
        sine = vector_sin(angle)
        out[i] = TWO * (radius * sine) * vector_cos(angle)
        out[half + i] = radius - TWO * (radius * sine) * sine


cdef void fill_normals(Generator* rng, float* out, Py_ssize_t n) noexcept nogil:
    """Write n <= BLOCK standard normals."""
    cdef uint64_t words[BLOCK >> 1]
    fill_words(rng, words, n // 2)
    transform_to_normals(words, out, n)


cdef enum:
    MAX_SUMMED_DF = 8  # a product of more uniforms could underflow


cdef void fill_gammas(
    Generator* rng, const float* shape, float* out, Py_ssize_t n
) noexcept nogil:
    """Write n <= BLOCK standard gammas. Small half-integer shapes need no rejection step."""
    cdef int32_t df, max_df = 0, has_odd_df = 0, needs_rejection = 0
    cdef Py_ssize_t i
    for i in range(n):
        df = to_bits(TWO * shape[i] + ROUNDER) & 0xFF
        max_df = max(max_df, df)
        has_odd_df |= df & 1
        needs_rejection |= (<float>df != TWO * shape[i]) | (df < 2)
    if needs_rejection or max_df > MAX_SUMMED_DF:
        fill_gammas_by_rejection(rng, shape, out, n)
    else:
        fill_gammas_by_summation(rng, shape, max_df // 2, has_odd_df, out, n)


cdef void fill_gammas_by_summation(
    Generator* rng,
    const float* shape,
    int32_t term_count,
    bint has_halves,
    float* out,
    Py_ssize_t n,
) noexcept nogil:
    """Sum one exponential per unit of shape, plus half a squared normal for a remaining 0.5."""
    cdef uint64_t words[BLOCK >> 1]
    cdef float normals[BLOCK]
    cdef float uniform
    cdef int32_t term
    cdef Py_ssize_t i
    fill_uniforms(rng, out, n)
    for term in range(2, term_count + 1):
        fill_words(rng, words, n // 2)
        for i in range(n):
            uniform = convert_to_uniform(get_bits(words, i))
            out[i] *= uniform if shape[i] >= <float>term else ONE
    for i in range(n):
        out[i] = -vector_log(out[i])
    if has_halves:
        fill_normals(rng, normals, n)
        for i in range(n):
            out[i] += (shape[i] - <float><int32_t>shape[i]) * square(normals[i])


cdef void fill_gammas_by_rejection(
    Generator* rng, const float* shape, float* out, Py_ssize_t n
) noexcept nogil:
    """Run one vectorised round of Marsaglia and Tsang (2000), then redraw the rejected values."""
    cdef float normals[BLOCK]
    cdef float uniforms[BLOCK]
    cdef float cubes[BLOCK]
    cdef int32_t rejected[BLOCK]
    cdef int32_t rejected_indices[BLOCK]
    cdef float d, root, margin
    cdef Py_ssize_t i
    fill_normals(rng, normals, n)
    fill_uniforms(rng, uniforms, n)
    for i in range(n):
        d = maximum(shape[i], 1) - <float>(1.0 / 3)
        root = maximum(ONE + normals[i] / sqrtf(<float>9 * d), 1e-10)
        cubes[i] = root * root * root
        out[i] = d
    for i in range(n):
        uniforms[i] = vector_log(uniforms[i]) - HALF * square(normals[i])
    for i in range(n):
        margin = out[i] * (ONE - cubes[i] + vector_log(cubes[i]))
        rejected[i] = (uniforms[i] >= margin) | (shape[i] < ONE)
        out[i] *= cubes[i]
    for i in range(find_flagged(rejected, rejected_indices, n)):
        out[rejected_indices[i]] = maximum(draw_gamma(rng, shape[rejected_indices[i]]), 1e-30)


cdef uint64_t draw_word(void* rng) noexcept nogil:
    cdef uint64_t word
    generate_words(<Generator*>rng, LANES, &word, 1)
    return word


cdef double draw_uniform(void* rng) noexcept nogil:
    return (draw_word(rng) >> 11) * 2.0 ** -53


cdef inline bitgen_t create_bitgen(Generator* rng) noexcept nogil:
    cdef bitgen_t source
    source.state = rng
    source.next_uint64 = draw_word
    source.next_raw = draw_word
    source.next_double = draw_uniform
    source.next_uint32 = NULL  # only NumPy's single-precision draws call it
    return source


cdef double draw_normal(Generator* rng) noexcept nogil:
    cdef bitgen_t source = create_bitgen(rng)
    return random_standard_normal(&source)


cdef double draw_gamma(Generator* rng, double shape) noexcept nogil:
    cdef bitgen_t source = create_bitgen(rng)
    return random_standard_gamma(&source, shape)
