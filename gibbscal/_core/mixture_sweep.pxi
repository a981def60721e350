# The mixture model:
#
#   rss ~ s2 chi2(f)        y ~ N(tau, lambda c s2)        tau ~ sum over j of pi_j N(0, slab_j)
#
# where slab_0 = 0 is the point mass, s2 has the lognormal variance prior, and log lambda has a
# normal prior between two bounds.

cdef enum:
    MAX_COMPONENTS = 24
    LINE_UPDATE_INTERVAL = 2  # sweeps
    NON_CENTRED_UPDATE_INTERVAL = 4  # sweeps, if has_precise_variances

cdef struct MixtureBlock:
    NoiseBlock noise
    float estimate[BLOCK]  # y
    float unscaled_variance[BLOCK]  # c
    float rss[BLOCK]
    float df[BLOCK]  # f
    float log2_ratio[BLOCK]  # tau
    float directional_derivative[BLOCK]  # scratch for update_weights_along_line
    float p_null[BLOCK]  # P(tau = 0), given s2, lambda and pi
    float shrunk_log2_ratio[BLOCK]  # E[tau], given the same

cdef struct Weights:
    double value[MAX_COMPONENTS]
    double prior[2]  # the Dirichlet counts of the point mass and of each slab
    int64_t is_fixed
    double running_mean[MAX_COEFFICIENTS]  # of the narrowest slabs: adapted in warm-up only
    double information[MAX_COEFFICIENTS][MAX_COEFFICIENTS]  # likewise

cdef struct MixtureShared:
    int64_t gene_count
    int64_t component_count
    double slab_variances[MAX_COMPONENTS]  # variances, ascending
    Weights weights  # pi
    Parameter inflation  # lambda
    double log_inflation_mean
    double log_inflation_precision  # 0 gives p(lambda) = 1 / lambda
    VariancePrior noise
    int64_t has_precise_variances  # whether the centred update of `noise` mixes well alone


cdef void sweep_mixture(
    Generator* rng, const SweepCounter* counter, void* parameters, void* gene_blocks
) noexcept nogil:
    cdef MixtureShared* shared = <MixtureShared*>parameters
    cdef MixtureBlock* blocks = <MixtureBlock*>gene_blocks
    cdef NoiseBlockView view = NoiseBlockView(
        <char*>blocks, sizeof(MixtureBlock), shared.gene_count
    )
    cdef int64_t tail_counts[MAX_COMPONENTS]
    cdef LaneSum squared_errors
    cdef float slab[BLOCK]
    cdef Py_ssize_t b, n
    if counter.sweeps % LINE_UPDATE_INTERVAL == 0 and not shared.weights.is_fixed:
        update_weights_along_line(rng, counter, shared, blocks)
    memset(tail_counts, 0, sizeof(tail_counts))
    clear_sums(&squared_errors, 1)
    for b in range(count_blocks(shared.gene_count)):
        n = get_block_length(shared.gene_count, b)
        draw_components(rng, shared, &blocks[b], slab, tail_counts, n)
        update_gene_noise(rng, counter, shared, &blocks[b], slab, n)
        draw_effects(rng, shared, &blocks[b], slab, &squared_errors, n)
    update_weights(rng, shared, tail_counts)
    update_inflation(rng, shared, reduce_sum(&squared_errors))
    if is_variance_prior_fixed(&shared.noise):
        return
    update_prior_centred(rng, &shared.noise, view)
    if not shared.has_precise_variances or counter.sweeps % NON_CENTRED_UPDATE_INTERVAL == 0:
        set_noise_scales(shared, blocks)
        update_prior_non_centred(rng, &shared.noise, view)


cdef void compute_likelihoods(
    const MixtureShared* shared,
    const MixtureBlock* block,
    float[BLOCK]* likelihood,
    float[BLOCK]* precision,
    Py_ssize_t n,
) noexcept nogil:
    """Compute N(y; 0, slab_j + lambda c s2) for each j, up to a common factor, and its precision.

    The factor makes the widest slab's exponent 0, which prevents underflow.
    """
    cdef float noise[BLOCK]
    cdef float scaled_square[BLOCK]
    cdef float exponent[BLOCK]
    cdef float inflation = shared.inflation.value, slab_variance, inverse
    cdef Py_ssize_t i, j, widest = shared.component_count - 1
    for i in range(n):
        noise[i] = inflation * block.unscaled_variance[i] * block.noise.variance.value[i]
        scaled_square[i] = <float>(0.5 / log(2)) * square(block.estimate[i])
    for j in range(shared.component_count):
        slab_variance = shared.slab_variances[j]
        for i in range(n):
            precision[j][i] = inverse = ONE / (noise[i] + slab_variance)
            likelihood[j][i] = sqrtf(inverse)
    for j in range(widest):
        for i in range(n):
            exponent[i] = maximum(scaled_square[i] * (precision[widest][i] - precision[j][i]), -86)
        for i in range(n):
            likelihood[j][i] *= vector_exp2(exponent[i])


cdef inline void sum_components(
    float[BLOCK]* likelihood, const double* weights, Py_ssize_t count, float* out, Py_ssize_t n
) noexcept nogil:
    cdef float weight
    cdef Py_ssize_t i, j
    memset(out, 0, n * sizeof(float))
    for j in range(count):
        weight = weights[j]
        for i in range(n):
            out[i] += weight * likelihood[j][i]


cdef inline void draw_components(
    Generator* rng,
    const MixtureShared* shared,
    MixtureBlock* block,
    float* slab,
    int64_t* tail_counts,
    Py_ssize_t n,
) noexcept nogil:
    """Draw each gene's slab with tau integrated out. tail_counts[j] counts components above j."""
    cdef float likelihood[MAX_COMPONENTS][BLOCK]  # then its weighted cumulative sum over j
    cdef float precision[MAX_COMPONENTS][BLOCK]
    cdef float shrinkage[BLOCK]  # the weighted sum of slab_j / (slab_j + lambda c s2)
    cdef float level[BLOCK]
    cdef float slab_variance, term, inverse, weight = shared.weights.value[0]
    cdef int32_t count, is_above
    cdef Py_ssize_t i, j, widest = shared.component_count - 1
    compute_likelihoods(shared, block, likelihood, precision, n)
    for i in range(n):
        likelihood[0][i] *= weight
        shrinkage[i] = slab[i] = ZERO
    for j in range(1, shared.component_count):
        weight, slab_variance = shared.weights.value[j], shared.slab_variances[j]
        for i in range(n):
            term = weight * likelihood[j][i]
            likelihood[j][i] = likelihood[j - 1][i] + term
            shrinkage[i] += term * (slab_variance * precision[j][i])
    fill_uniforms(rng, level, n)
    for i in range(n):
        inverse = ONE / likelihood[widest][i]
        block.p_null[i] = minimum(likelihood[0][i] * inverse, 1)
        block.shrunk_log2_ratio[i] = block.estimate[i] * (shrinkage[i] * inverse)
        level[i] *= likelihood[widest][i]
    for j in range(widest):
        slab_variance, count = shared.slab_variances[j + 1], 0
        for i in range(n):
            is_above = level[i] > likelihood[j][i]
            slab[i] = maximum(slab[i], slab_variance if is_above else ZERO)
            count += is_above & (block.noise.inclusion_mask[i] > ZERO)
        tail_counts[j] += count


cdef inline void update_gene_noise(
    Generator* rng,
    const SweepCounter* counter,
    const MixtureShared* shared,
    MixtureBlock* block,
    const float* slab,
    Py_ssize_t n,
) noexcept nogil:
    """Update s2 with tau integrated out: y ~ N(0, slab + lambda c s2)."""
    cdef Conditional conditional
    cdef float inflation = shared.inflation.value, inverse
    cdef float precision = 1 / shared.noise.log_variance_variance.value
    cdef Py_ssize_t i
    for i in range(n):
        inverse = ONE / (inflation * block.unscaled_variance[i])
        conditional.mean[i] = block.noise.mean[i]
        conditional.shape[i] = HALF * block.df[i]
        conditional.scale[i] = HALF * block.rss[i]
        conditional.first.floor[i] = slab[i] * inverse
        conditional.first.squared[i] = square(block.estimate[i]) * inverse
    update_variances(rng, counter, &block.noise.variance, &conditional, precision, 1, n)


cdef inline void draw_effects(
    Generator* rng,
    const MixtureShared* shared,
    MixtureBlock* block,
    const float* slab,
    LaneSum* squared_errors,
    Py_ssize_t n,
) noexcept nogil:
    """Draw tau, which is exactly zero in the point mass. Sum (y - tau)^2 / (lambda c s2)."""
    cdef float errors[BLOCK]
    cdef float normals[BLOCK]
    cdef float inflation = shared.inflation.value, noise, shrinkage, effect
    cdef Py_ssize_t i
    fill_normals(rng, normals, n)
    for i in range(n):
        noise = inflation * block.unscaled_variance[i] * block.noise.variance.value[i]
        shrinkage = slab[i] / (slab[i] + noise)
        effect = shrinkage * block.estimate[i] + sqrtf(shrinkage * noise) * normals[i]
        block.log2_ratio[i] = effect + ZERO  # converts -0 to 0
        errors[i] = square(block.estimate[i] - effect) / noise
    add_products(squared_errors, errors, block.noise.inclusion_mask, n)


cdef void set_noise_scales(const MixtureShared* shared, MixtureBlock* blocks) noexcept nogil:
    """Set the scale of the likelihood of each s2, given tau and lambda."""
    cdef float inflation = shared.inflation.value, error
    cdef MixtureBlock* block
    cdef Py_ssize_t b, i
    for b in range(count_blocks(shared.gene_count)):
        block = &blocks[b]
        for i in range(get_block_length(shared.gene_count, b)):
            error = square(block.estimate[i] - block.log2_ratio[i])
            block.noise.scale[i] = HALF * (
                block.rss[i] + error / (inflation * block.unscaled_variance[i])
            )


cdef struct InflationStatistics:
    double count
    double squares
    double current  # lambda
    double prior_mean  # of log lambda
    double prior_precision


cdef double compute_inflation_log_ratio(void* context, double proposal) noexcept nogil:
    cdef const InflationStatistics* errors = <InflationStatistics*>context
    cdef double power = errors.count / 2 + 1
    cdef double change = log(proposal / errors.current)
    cdef double midpoint = log(errors.current) + change / 2 - errors.prior_mean
    return errors.squares / 2 * (1 / errors.current - 1 / proposal) - change * (
        power + errors.prior_precision * midpoint
    )


cdef void update_inflation(
    Generator* rng, MixtureShared* shared, double squared_errors
) noexcept nogil:
    """Update lambda, the variance of (y - tau) / sqrt(c s2)."""
    cdef Parameter* inflation = &shared.inflation
    if inflation.is_fixed:
        return
    cdef InflationStatistics statistics = InflationStatistics(
        shared.noise.included_count, squared_errors * inflation.value, inflation.value,
        shared.log_inflation_mean, shared.log_inflation_precision,
    )
    inflation.value = update_bounded_scalar(
        rng, compute_inflation_log_ratio, &statistics,
        inflation.prior[0], inflation.value, inflation.prior[1]
    )
