# Non-reversible updates of the two uniforms from which a polar transform makes a log2 ratio.
#
# A uniform is a phase on the circle of 32-bit integers. Each sweep adds a step to it, which
# preserves the uniform distribution exactly, and successive draws avoid each other's quantiles.
# Each gene has its own step, which is redrawn periodically, so the genes' joint distribution mixes
# too. The ranges of the steps were chosen by simulation, for small errors in means, SDs, tail
# probabilities and products of two genes.

cdef enum:
    STEP_PERIOD = 16  # sweeps between draws of the steps. At most VECTOR

cdef enum Coordinate:
    RADIUS, ANGLE

cdef struct Phases:
    uint32_t value[BLOCK]
    uint32_t step[BLOCK]  # 0 if uninitialised


cdef inline void update_steps(
    Generator* rng,
    const SweepCounter* counter,
    Coordinate coordinate,
    uint32_t* phases,
    uint32_t* steps,
    Py_ssize_t n,
) noexcept nogil:
    """Draw n `steps` if they are due, and `phases` too if they are uninitialised."""
    cdef uint64_t words[BLOCK >> 1]
    cdef uint32_t min_step = <uint32_t>((0.125 if coordinate == RADIUS else 0.22) * 2.0 ** 32)
    cdef int shift = 3 if coordinate == RADIUS else 2  # the range is 2^-shift turns wide
    cdef Py_ssize_t i
    if not steps[0]:
        fill_words(rng, words, n // 2)
        memcpy(phases, words, n * sizeof(uint32_t))
    if not steps[0] or counter.sweeps % STEP_PERIOD == 0:
        fill_words(rng, words, n // 2)
        for i in range(n):
            steps[i] = min_step + (get_bits(words, i) >> shift)


cdef inline uint32_t advance_phase(Phases* phases, Py_ssize_t i) noexcept nogil:
    phases.value[i] += phases.step[i]
    return phases.value[i]


cdef inline void rotate_normals(
    Generator* rng, const SweepCounter* counter, Phases* phases, float* out, Py_ssize_t n
) noexcept nogil:
    """Write the next n standard normals. The first n / 2 `phases` are radii, the others angles."""
    cdef Py_ssize_t i, half = n // 2
    update_steps(rng, counter, RADIUS, phases.value, phases.step, half)
    update_steps(rng, counter, ANGLE, phases.value + half, phases.step + half, half)
    for i in range(n):
        advance_phase(phases, i)
    transform_to_normals(phases.value, out, n)
