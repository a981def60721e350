# The mixture's weights pi.
#
# The Dirichlet update mixes slowly when adjacent components have similar likelihoods, so pi also
# gets a hit-and-run slice update with the component indicators marginalised:
#
#   log p(pi + t d) = log prior + sum over genes of log(1 + t d.L / pi.L)
#
# where L is the gene's likelihood under each component.

cdef enum:
    BRACKET_SDS = 16

cdef struct Line:
    const MixtureShared* shared
    const MixtureBlock* blocks
    double direction[MAX_COMPONENTS]


cdef void update_weights(
    Generator* rng, MixtureShared* shared, const int64_t* tail_counts
) noexcept nogil:
    if shared.weights.is_fixed:
        return
    cdef double counts[MAX_COMPONENTS]
    cdef double remaining = shared.noise.included_count
    cdef Py_ssize_t j
    for j in range(shared.component_count):
        counts[j] = shared.weights.prior[j > 0] + remaining - tail_counts[j]
        remaining = tail_counts[j]
    update_proportions(rng, counts, shared.weights.value, shared.component_count)


cdef void update_weights_along_line(
    Generator* rng, const SweepCounter* counter, MixtureShared* shared, MixtureBlock* blocks
) noexcept nogil:
    cdef float likelihood[MAX_COMPONENTS][BLOCK]
    cdef float precision[MAX_COMPONENTS][BLOCK]
    cdef float marginal[BLOCK]
    cdef LaneSum products[MAX_COEFFICIENTS * MAX_COEFFICIENTS]
    cdef double* weights = shared.weights.value
    cdef Py_ssize_t b, i, j, n
    cdef Py_ssize_t slab_count = min(shared.component_count - 1, <int64_t>MAX_COEFFICIENTS)
    cdef bint adapting = counter.sweeps < counter.warmup or counter.sweeps == 0
    cdef Line line
    line.shared, line.blocks = shared, blocks
    cdef double sd = choose_direction(rng, shared, slab_count, line.direction)
    if adapting:
        clear_sums(products, MAX_COEFFICIENTS * MAX_COEFFICIENTS)
    for b in range(count_blocks(shared.gene_count)):
        n = get_block_length(shared.gene_count, b)
        compute_likelihoods(shared, &blocks[b], likelihood, precision, n)
        sum_components(likelihood, weights, shared.component_count, marginal, n)
        sum_components(
            likelihood, line.direction, slab_count + 1, blocks[b].directional_derivative, n
        )
        for i in range(n):
            marginal[i] = blocks[b].noise.inclusion_mask[i] / marginal[i]
            blocks[b].directional_derivative[i] *= marginal[i]
        if adapting:
            add_information(likelihood, marginal, slab_count, products, n)
    if adapting:
        adapt_weights(&shared.weights, products, slab_count, max(4.0 / (counter.sweeps + 4), 0.02))
    if counter.sweeps == 0:  # the direction was drawn before any adaptation
        return

    cdef double lower = -INFINITY, upper = INFINITY
    if not adapting:  # a randomly placed bracket needs fewer evaluations than the whole line
        upper = BRACKET_SDS * sd * draw_uniform(rng)
        lower = upper - BRACKET_SDS * sd
    for j in range(slab_count + 1):
        if line.direction[j] > 0:
            lower = max(lower, -weights[j] / line.direction[j])
        else:
            upper = min(upper, weights[j] / fabs(line.direction[j]))
    cdef double distance = update_bounded_scalar(
        rng, compute_line_log_ratio, &line, lower, 0, upper
    )
    for j in range(slab_count + 1):
        weights[j] += distance * line.direction[j]


cdef double choose_direction(
    Generator* rng, const MixtureShared* shared, Py_ssize_t slab_count, double* direction
) noexcept nogil:
    """Draw a direction that sums to zero, favouring those in which the Dirichlet mixes slowly.

    It solves (information) d = z, where z has the complete-data information as its covariance.
    Return the approximate posterior SD of the distance along it, which does not depend on pi.
    """
    cdef Gaussian normal
    cdef double typical, projection, information = 0
    cdef Py_ssize_t j, k
    normal.size = slab_count
    for j in range(slab_count):
        typical = max(shared.weights.running_mean[j], 1 / (shared.noise.included_count + 100))
        for k in range(j + 1):
            normal.precision[j][k] = shared.weights.information[j][k]
        normal.precision[j][j] *= 1.0001  # keeps the matrix positive definite
        normal.precision[j][j] += 1 / (typical * typical)  # a nearly empty slab cannot move far
        normal.weighted[j] = draw_normal(rng) * sqrt(shared.noise.included_count / typical)
    factorise_gaussian(&normal)
    draw_gaussian(rng, &normal, direction + 1)
    direction[0] = 0
    for j in range(slab_count):
        direction[0] -= direction[j + 1]
        projection = 0
        for k in range(j, slab_count):
            projection += normal.precision[k][j] * direction[k + 1]
        information += projection * projection
    return 1 / sqrt(information)


cdef double compute_line_log_ratio(void* context, double distance) noexcept nogil:
    cdef const Line* line = <Line*>context
    cdef const Weights* weights = &line.shared.weights
    cdef const MixtureBlock* block
    cdef float logs[BLOCK]
    cdef float t = distance
    cdef double log_ratio = 0, change
    cdef LaneSum log_sum
    cdef Py_ssize_t b, i, j, n
    for j in range(min(line.shared.component_count, <int64_t>MAX_COEFFICIENTS + 1)):
        change = distance * line.direction[j] / weights.value[j]
        log_ratio += (weights.prior[j > 0] - 1) * log(1 + change)
    clear_sums(&log_sum, 1)
    for b in range(count_blocks(line.shared.gene_count)):
        block = &line.blocks[b]
        n = get_block_length(line.shared.gene_count, b)
        for i in range(n):
            logs[i] = vector_log(maximum(ONE + t * block.directional_derivative[i], 1e-30))
        add_products(&log_sum, logs, block.noise.inclusion_mask, n)
    return log_ratio + reduce_sum(&log_sum)


cdef void add_information(
    float[BLOCK]* likelihood,
    const float* inverse,
    Py_ssize_t slab_count,
    LaneSum* products,
    Py_ssize_t n,
) noexcept nogil:
    """Accumulate the outer products of the genes' score vectors. Overwrites `likelihood`."""
    cdef float slope
    cdef Py_ssize_t i, j, k
    for j in range(slab_count):
        for i in range(n):
            slope = (likelihood[j + 1][i] - likelihood[0][i]) * inverse[i]
            likelihood[j + 1][i] = clamp(slope, 1e9)
        for k in range(j + 1):
            add_products(&products[j * slab_count + k], likelihood[j + 1], likelihood[k + 1], n)


cdef void adapt_weights(
    Weights* weights, const LaneSum* products, Py_ssize_t slab_count, double rate
) noexcept nogil:
    cdef Py_ssize_t j, k
    for j in range(slab_count):
        weights.running_mean[j] += rate * (weights.value[j + 1] - weights.running_mean[j])
        for k in range(j + 1):
            weights.information[j][k] *= 1 - rate
            weights.information[j][k] += rate * reduce_sum(&products[j * slab_count + k])
