# Slice sampling in quantile space (Heiner, Johnson, Christensen and Dahl 2024).
#
# With t = (x - centre) / width, u = t / sqrt(1 + t^2) is uniform on (-1, 1) if t is Student's t
# with two degrees of freedom, scaled. The density of u is p(x) / (1 - u^2)^1.5, nearly flat when
# centre and width are accurate. No stepping out is needed: (-1, 1) shrinks towards the current u.
# Keeping x after `max_proposals` rejections is reversible, so the limit preserves the target.

cdef struct SliceState:
    # The values with no accepted proposal yet, packed at the start of each row.
    float x[BLOCK]
    float position[BLOCK]
    float lower[BLOCK]
    float upper[BLOCK]
    float log_density[BLOCK]
    float level[BLOCK]  # the slice's height, as a fraction of exp(log_density)
    float centre[BLOCK]
    float width[BLOCK]
    float rows[MAX_ROWS * BLOCK]

cdef enum:
    STATE_ROW_COUNT = 8


cdef void update_by_slice(
    Generator* rng, const SliceTarget* target, float* x, Py_ssize_t n, int max_proposals
) noexcept nogil:
    """Apply one slice update, of at most `max_proposals` proposals, to n <= BLOCK values."""
    cdef SliceState slices
    cdef int32_t rejected[BLOCK]
    cdef int32_t origin[BLOCK]
    cdef int32_t active[BLOCK]
    cdef const float* rows = target.rows
    cdef Py_ssize_t i, row
    initialise_slices(rng, target, x, &slices, n)
    propose_in_slices(rng, target, rows, &slices, rejected, n)
    memcpy(x, slices.x, n * sizeof(float))
    for i in range(n):
        origin[i] = i
    for _ in range(max_proposals - 1):
        n = find_flagged(rejected, active, n)
        if n == 0:
            break
        for i in range(n):
            origin[i] = origin[active[i]]
        for row in range(STATE_ROW_COUNT):
            pack_row(<float*>&slices + row * BLOCK, <float*>&slices + row * BLOCK, active, n)
        for row in range(target.row_count):
            pack_row(rows + row * BLOCK, slices.rows + row * BLOCK, active, n)
        if rows == target.rows:  # the padding must hold valid parameters too
            for row in range(target.row_count):
                for i in range(n, pad_length(n)):
                    slices.rows[row * BLOCK + i] = rows[row * BLOCK + i]
        rows = slices.rows
        propose_in_slices(rng, target, rows, &slices, rejected, pad_length(n))
        for i in range(n):
            x[origin[i]] = slices.x[i]


cdef inline void initialise_slices(
    Generator* rng, const SliceTarget* target, const float* x, SliceState* slices, Py_ssize_t n
) noexcept nogil:
    cdef float t, secant
    cdef Py_ssize_t i
    memcpy(slices.x, x, n * sizeof(float))
    memcpy(slices.centre, target.centre, n * sizeof(float))
    memcpy(slices.width, target.width, n * sizeof(float))
    memcpy(slices.log_density, target.current, n * sizeof(float))
    fill_uniforms(rng, slices.level, n)
    for i in range(n):
        t = (slices.x[i] - slices.centre[i]) / slices.width[i]
        secant = sqrtf(ONE + t * t)
        slices.position[i] = t / secant
        slices.level[i] *= secant * secant * secant
        slices.lower[i] = -ONE
        slices.upper[i] = ONE


cdef inline void propose_in_slices(
    Generator* rng,
    const SliceTarget* target,
    const float* rows,
    SliceState* slices,
    int32_t* rejected,
    Py_ssize_t n,
) noexcept nogil:
    cdef float u[BLOCK]
    cdef float x[BLOCK]
    cdef float level[BLOCK]
    cdef float log_density[BLOCK]
    cdef float cosine, lower, upper, current
    cdef bint accepted
    cdef Py_ssize_t i
    if n <= 0:  # unreachable; prevents a maybe-uninitialized warning for x
        return
    fill_uniforms(rng, u, n)
    for i in range(n):
        lower = slices.lower[i]
        upper = slices.upper[i]
        u[i] = lower + u[i] * (upper - lower)
        cosine = sqrtf(maximum((ONE - u[i]) * (ONE + u[i]), 1e-8))
        x[i] = slices.centre[i] + slices.width[i] * u[i] / cosine
        level[i] = slices.level[i] * cosine * cosine * cosine
        slices.lower[i] = u[i] if u[i] < slices.position[i] else lower
        slices.upper[i] = upper if u[i] < slices.position[i] else u[i]
    target.density(target.context, rows, x, log_density, n)
    for i in range(n):
        current = slices.x[i]
        accepted = level[i] < vector_exp(log_density[i] - slices.log_density[i])
        slices.x[i] = x[i] if accepted else current
        rejected[i] = not accepted


cdef inline void pack_row(
    const float* row, float* packed, const int32_t* active, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        packed[i] = row[active[i]]


ctypedef double (*LogRatio)(void* context, double x) noexcept nogil


cdef double update_bounded_scalar(
    Generator* rng, LogRatio log_ratio, void* context, double lower, double current, double upper
) noexcept nogil:
    """Return a slice update of `current`. `log_ratio` is the log density relative to `current`."""
    cdef double log_level = log(1 - draw_uniform(rng)), proposal
    for _ in range(100):
        proposal = lower + draw_uniform(rng) * (upper - lower)
        if log_ratio(context, proposal) > log_level:
            return proposal
        if proposal < current:
            lower = proposal
        else:
            upper = proposal
    return current
