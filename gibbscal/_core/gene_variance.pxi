# The update of a per-gene variance s = exp(x). Every such conditional here has the form
#
#   log p(x) = -precision (x - mean)^2 / 2 - shape x - scale / s
#              - sum over terms of [log(floor + s) + squared / (floor + s)] / 2
#
# which is a lognormal prior, a conjugate part, and one or two normal observations whose own
# means have been integrated out.

# Most updates are a single antithetic Metropolis-Hastings proposal. A periodic slice update with a
# full shrinkage search moves the genes whose conditional is poorly approximated.
cdef enum:
    FULL_SEARCH_INTERVAL = 64  # sweeps
    MAX_PROPOSALS = 12

cdef struct Variances:
    float value[BLOCK]
    float log_value[BLOCK]
    float expansion_point[BLOCK]  # a running geometric mean: adapted in warm-up, then constant
    float log_expansion_point[BLOCK]

cdef struct NormalTerm:
    float floor[BLOCK]
    float squared[BLOCK]

cdef struct Conditional:
    float mean[BLOCK]
    float shape[BLOCK]
    float scale[BLOCK]
    NormalTerm first
    NormalTerm second

cdef struct ConditionalForm:
    float precision
    Py_ssize_t term_count


cdef inline float compute_conjugate_term(
    const Conditional* conditional, Py_ssize_t i, float precision, float x, float s
) noexcept nogil:
    return (
        -HALF * precision * square(x - conditional.mean[i])
        - conditional.shape[i] * x
        - conditional.scale[i] / s
    )


cdef void compute_conditional_density(
    const ConditionalForm* form,
    const Conditional* conditional,
    const float* x,
    const float* s,
    float* out,
    Py_ssize_t n,
) noexcept nogil:
    cdef float totals[BLOCK]
    cdef float precision = form.precision, first, second
    cdef Py_ssize_t i
    if form.term_count == 1:
        for i in range(n):
            totals[i] = conditional.first.floor[i] + s[i]
            out[i] = compute_conjugate_term(conditional, i, precision, x[i], s[i]) - (
                HALF * conditional.first.squared[i] / totals[i]
            )
    else:
        for i in range(n):
            first = conditional.first.floor[i] + s[i]
            second = conditional.second.floor[i] + s[i]
            totals[i] = first * second
            out[i] = compute_conjugate_term(conditional, i, precision, x[i], s[i]) - HALF * (
                conditional.first.squared[i] * second + conditional.second.squared[i] * first
            ) / totals[i]
    for i in range(n):
        out[i] -= HALF * vector_log(totals[i])


cdef void compute_proposal_density(
    void* form, const float* rows, const float* x, float* out, Py_ssize_t n
) noexcept nogil:
    cdef float s[BLOCK]
    compute_exp(x, s, n)
    compute_conditional_density(<ConditionalForm*>form, <const Conditional*>rows, x, s, out, n)


cdef inline void approximate_conditional(
    const Conditional* conditional,
    float precision,
    const Variances* variances,
    float* centre,
    float* width,
    Py_ssize_t n,
) noexcept nogil:
    """Take one Newton step from the expansion point, ignoring the nearly flat second term."""
    cdef float s, total, inverse, scaled, fraction, excess, slope, sd
    cdef Py_ssize_t i
    for i in range(n):
        s = variances.expansion_point[i]
        total = conditional.first.floor[i] + s
        inverse = ONE / (s * total)
        scaled = conditional.scale[i] * total * inverse
        fraction = HALF * s * (s * inverse)
        excess = conditional.first.squared[i] * (s * inverse)
        slope = precision * (conditional.mean[i] - variances.log_expansion_point[i])
        slope += scaled - conditional.shape[i] + fraction * (excess - ONE)
        centre[i] = slope + <float>0.15  # the mean lies a little above the mode
        width[i] = precision + scaled + TWO * fraction * fraction * excess
    for i in range(n):
        sd = approximate_rsqrt(width[i])
        centre[i] = variances.log_expansion_point[i] + clamp(centre[i] * sd * sd, 3)
        width[i] = <float>1.3 * minimum(sd, 3)


cdef inline void propose_rotations(
    Generator* rng,
    const float* x,
    const float* centre,
    const float* width,
    float* proposal,
    float* threshold,
    Py_ssize_t n,
) noexcept nogil:
    """Rotate each u, the quantile of slice_sampler.pxi, about half-way round the circle (-1, 1).

    The rotation is symmetric, so a proposal is accepted if its density ratio exceeds a uniform
    times the Jacobian. `threshold` is the square of that product.
    """
    cdef uint64_t words[BLOCK >> 1]
    cdef float u[BLOCK]
    cdef float uniform, offset, distance, cosine_squared, inverse, ratio
    cdef Py_ssize_t i
    fill_words(rng, words, n // 2)
    for i in range(n):
        offset = muladd(<int32_t>(get_bits(words, i) & 511), 1.0 / 512, -255.5 / 512)
        distance = x[i] - centre[i]
        threshold[i] = sqrtf(distance * distance + width[i] * width[i])
        offset += distance / threshold[i]
        u[i] = offset - copysignf(ONE, offset)
    for i in range(n):
        uniform = muladd(<int32_t>(get_bits(words, i) >> 9), 2.0 ** -23, 2.0 ** -24)
        cosine_squared = maximum((ONE - u[i]) * (ONE + u[i]), 1e-8)
        inverse = ONE / (width[i] * sqrtf(cosine_squared))
        proposal[i] = centre[i] + width[i] * width[i] * u[i] * inverse
        ratio = threshold[i] * cosine_squared * inverse
        threshold[i] = square(uniform * ratio * ratio * ratio)


cdef inline float compute_rational_term(
    const Conditional* conditional, Py_ssize_t i, Py_ssize_t term_count, float s, float* totals
) noexcept nogil:
    """Return (2 scale / s + sum of squared / (floor + s)) s totals, totals = prod(floor + s)."""
    cdef float squared = conditional.first.squared[i], second
    totals[0] = conditional.first.floor[i] + s
    if term_count == 2:
        second = conditional.second.floor[i] + s
        squared = squared * second + conditional.second.squared[i] * totals[0]
        totals[0] *= second
    return TWO * conditional.scale[i] * totals[0] + squared * s


cdef inline void update_by_rotation(
    Generator* rng,
    Variances* variances,
    const Conditional* conditional,
    float precision,
    Py_ssize_t term_count,
    const float* centre,
    const float* width,
    Py_ssize_t n,
) noexcept nogil:
    """Apply one Metropolis-Hastings update. An overflow gives NaN, which rejects the proposal."""
    cdef float new_x[BLOCK]
    cdef float new_s[BLOCK]
    cdef float threshold[BLOCK]
    cdef float log_ratio[BLOCK]  # twice the log density ratio, without the log(floor + s) terms
    cdef float x, s, totals, new_totals, inverse
    cdef bint accepted
    cdef Py_ssize_t i
    propose_rotations(rng, variances.log_value, centre, width, new_x, threshold, n)
    compute_exp(new_x, new_s, n)
    for i in range(n):
        s = variances.value[i]
        log_ratio[i] = compute_rational_term(conditional, i, term_count, s, &totals)
        inverse = ONE / (s * totals)
        log_ratio[i] = log_ratio[i] * inverse - compute_rational_term(
            conditional, i, term_count, new_s[i], &new_totals
        ) / (new_s[i] * new_totals)
        threshold[i] *= new_totals * (s * inverse)
    for i in range(n):
        threshold[i] = vector_log(threshold[i])
    for i in range(n):
        x, s = variances.log_value[i], variances.value[i]
        accepted = threshold[i] < log_ratio[i] + (x - new_x[i]) * (
            precision * (x + new_x[i] - TWO * conditional.mean[i]) + TWO * conditional.shape[i]
        )
        accepted &= fabsf(new_x[i]) < <float>MAX_EXPONENT
        variances.log_value[i] = new_x[i] if accepted else x
        variances.value[i] = new_s[i] if accepted else s


cdef void update_variances(
    Generator* rng,
    const SweepCounter* counter,
    Variances* variances,
    const Conditional* conditional,
    float precision,
    Py_ssize_t term_count,
    Py_ssize_t n,
) noexcept nogil:
    cdef float centre[BLOCK]
    cdef float width[BLOCK]
    cdef float current[BLOCK]
    cdef ConditionalForm form = ConditionalForm(precision, term_count)
    cdef SliceTarget target = SliceTarget(
        compute_proposal_density, &form, <float*>conditional, 3 + 2 * term_count,
        &current[0], &centre[0], &width[0]
    )
    cdef float rate = max(2.0 / (counter.sweeps + 2), 0.01)
    cdef Py_ssize_t i
    approximate_conditional(conditional, precision, variances, centre, width, n)
    if counter.sweeps % FULL_SEARCH_INTERVAL == 0:
        compute_conditional_density(
            &form, conditional, variances.log_value, variances.value, current, n
        )
        update_by_slice(rng, &target, variances.log_value, n, MAX_PROPOSALS)
        compute_exp(variances.log_value, variances.value, n)
    elif term_count == 1:  # a constant term_count specialises the inlined loops
        update_by_rotation(rng, variances, conditional, precision, 1, centre, width, n)
    else:
        update_by_rotation(rng, variances, conditional, precision, 2, centre, width, n)
    if counter.sweeps < counter.warmup:
        for i in range(n):
            variances.log_expansion_point[i] += rate * (
                variances.log_value[i] - variances.log_expansion_point[i]
            )
        compute_exp(variances.log_expansion_point, variances.expansion_point, n)
