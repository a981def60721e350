# The lognormal prior of the gene variances: x = log s2 ~ N(offset + basis . trend, sd^2).
#
# The trend and sd are drawn given x, and then given z = (x - its prior mean) / sd, which also
# updates every x. At least one of the two mixes well for any data (Yu and Meng 2011).

cdef enum:
    MAX_COLUMNS = 6

cdef struct NoiseBlock:
    Variances variance
    float inclusion_mask[BLOCK]  # 1 for a gene that informs the shared parameters, else 0
    float shape[BLOCK]  # given all else, x has the log likelihood -shape x - scale exp(-x)
    float scale[BLOCK]
    float mean[BLOCK]  # offset + basis . trend
    float offset[BLOCK]
    float basis[MAX_COLUMNS][BLOCK]

cdef struct Trend:
    double value[MAX_COLUMNS]
    double prior[2]  # the mean and variance of each coefficient
    int64_t is_fixed

cdef struct VariancePrior:
    int64_t column_count
    Trend trend
    Parameter log_variance_variance
    double included_count  # sum of inclusion_mask
    double gram[MAX_COLUMNS][MAX_COLUMNS]  # sum of inclusion_mask basis basis'
    double information[MAX_COLUMNS][MAX_COLUMNS]  # sum of inclusion_mask shape basis basis'

cdef struct NoiseBlockView:
    # A strided view of the NoiseBlock member of a model's blocks.
    char* first
    Py_ssize_t stride
    Py_ssize_t gene_count


cdef inline NoiseBlock* get_noise_block(NoiseBlockView view, Py_ssize_t block) noexcept nogil:
    return <NoiseBlock*>(view.first + block * view.stride)


cdef inline bint is_variance_prior_fixed(const VariancePrior* noise) noexcept nogil:
    return noise.trend.is_fixed and noise.log_variance_variance.is_fixed


cdef void update_prior_centred(
    Generator* rng, VariancePrior* noise, NoiseBlockView view
) noexcept nogil:
    cdef LaneSum sums[MAX_COLUMNS + 1]
    cdef float residual[BLOCK]
    cdef NoiseBlock* block
    cdef Py_ssize_t b, i, j, n, column_count = noise.column_count
    clear_sums(sums, column_count + 1)
    for b in range(count_blocks(view.gene_count)):
        block = get_noise_block(view, b)
        n = get_block_length(view.gene_count, b)
        for i in range(n):
            residual[i] = block.inclusion_mask[i] * (block.variance.log_value[i] - block.mean[i])
        for j in range(column_count):
            add_products(&sums[j], residual, block.basis[j], n)
        add_products(&sums[column_count], residual, residual, n)
    update_variance(
        rng, &noise.log_variance_variance, noise.included_count, reduce_sum(&sums[column_count])
    )
    if noise.trend.is_fixed:
        return

    cdef Gaussian change
    cdef double step[MAX_COEFFICIENTS]
    initialise_from_prior(&change, noise, column_count)
    for j in range(column_count):
        change.weighted[j] += reduce_sum(&sums[j]) / noise.log_variance_variance.value
        for i in range(column_count):
            change.precision[j][i] += noise.gram[j][i] / noise.log_variance_variance.value
    factorise_gaussian(&change)
    draw_gaussian(rng, &change, step)
    for j in range(column_count):
        noise.trend.value[j] += step[j]
    for b in range(count_blocks(view.gene_count)):
        set_means(noise, get_noise_block(view, b), get_block_length(view.gene_count, b))


cdef void initialise_from_prior(
    Gaussian* change, const VariancePrior* noise, Py_ssize_t size
) noexcept nogil:
    """Set `change` to the prior distribution of an increment to the trend."""
    cdef Py_ssize_t j
    memset(change, 0, sizeof(Gaussian))
    change.size = size
    for j in range(noise.column_count):
        change.precision[j][j] = 1 / noise.trend.prior[1]
        change.weighted[j] = (noise.trend.prior[0] - noise.trend.value[j]) / noise.trend.prior[1]


cdef inline void combine_basis(
    const NoiseBlock* block, const double* coefficients, Py_ssize_t count, float* out, Py_ssize_t n
) noexcept nogil:
    """Set out = basis . coefficients, in one pass. Unused rows of the basis are zero."""
    cdef float padded[MAX_COLUMNS]
    cdef float total
    cdef Py_ssize_t i, j
    for j in range(MAX_COLUMNS):
        padded[j] = coefficients[j] if j < count else 0
    for i in range(n):
        total = padded[0] * block.basis[0][i]
        for j in range(1, MAX_COLUMNS):
            total += padded[j] * block.basis[j][i]
        out[i] = total


cdef inline void set_means(
    const VariancePrior* noise, NoiseBlock* block, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    combine_basis(block, noise.trend.value, noise.column_count, block.mean, n)
    for i in range(n):
        block.mean[i] += block.offset[i]


cdef void update_prior_non_centred(
    Generator* rng, VariancePrior* noise, NoiseBlockView view
) noexcept nogil:
    """Update (trend, sd) given z by Metropolis-Hastings with a Fisher scoring proposal."""
    cdef Gaussian forward, backward
    cdef LaneSum crossed[MAX_COLUMNS + 1]
    cdef double step[MAX_COEFFICIENTS]
    cdef double reverse[MAX_COEFFICIENTS]
    cdef VariancePrior proposal = noise[0]
    cdef NoiseBlock* block
    cdef float change[BLOCK]
    cdef Py_ssize_t b, i, j, n, column_count = noise.column_count
    cdef double sd = sqrt(noise.log_variance_variance.value)

    clear_sums(crossed, column_count + 1)
    cdef double log_ratio = -compute_fisher_proposal(noise, noise, view, NULL, crossed, &forward)
    draw_gaussian(rng, &forward, step)
    if noise.trend.is_fixed:
        memset(step, 0, column_count * sizeof(double))
    if noise.log_variance_variance.is_fixed:
        step[column_count] = 0
    if not sd + step[column_count] > 0:
        return
    for j in range(column_count):
        proposal.trend.value[j] += step[j]
    if not noise.log_variance_variance.is_fixed:
        proposal.log_variance_variance.value = (sd + step[column_count]) * (sd + step[column_count])
    log_ratio += compute_fisher_proposal(noise, &proposal, view, step, crossed, &backward)
    log_ratio -= compute_gaussian_log_density(&forward, step)
    for j in range(column_count + 1):
        reverse[j] = -step[j]
    if not log(draw_uniform(rng)) < log_ratio + compute_gaussian_log_density(&backward, reverse):
        return

    cdef float stretch = step[column_count] / sd
    for b in range(count_blocks(view.gene_count)):
        block = get_noise_block(view, b)
        n = get_block_length(view.gene_count, b)
        combine_basis(block, step, column_count, change, n)
        for i in range(n):
            block.variance.log_value[i] += change[i] + stretch * (
                block.variance.log_value[i] - block.mean[i]
            )
            block.mean[i] += change[i]
        compute_exp(block.variance.log_value, block.variance.value, n)
    noise[0] = proposal


cdef double compute_fisher_proposal(
    const VariancePrior* noise,
    const VariancePrior* updated,
    NoiseBlockView view,
    const double* change,
    LaneSum* crossed,
    Gaussian* step,
) noexcept nogil:
    """Return the log posterior of `updated` given z, and set `step` to the proposal from it.

    `change` leads from `noise` to `updated`. If it is NULL they are equal, and the information
    terms that involve z, which are the same at both points, are added to `crossed`.
    """
    cdef LaneSum slopes[MAX_COLUMNS + 1]
    cdef LaneSum likelihood
    cdef float shift[BLOCK]
    cdef float z[BLOCK]
    cdef float variance[BLOCK]
    cdef float shaped[BLOCK]
    cdef float slope[BLOCK]
    cdef float log_likelihood[BLOCK]
    cdef float scaled, inverse_sd = 1 / sqrt(noise.log_variance_variance.value)
    cdef const float* column
    cdef NoiseBlock* block
    cdef Py_ssize_t b, i, j, n, column_count = noise.column_count
    cdef float sd_change = change[column_count] if change else 0
    clear_sums(slopes, column_count + 1)
    clear_sums(&likelihood, 1)
    memset(shift, 0, sizeof(shift))
    for b in range(count_blocks(view.gene_count)):
        block = get_noise_block(view, b)
        n = get_block_length(view.gene_count, b)
        for i in range(n):
            z[i] = (block.variance.log_value[i] - block.mean[i]) * inverse_sd
        if change:
            combine_basis(block, change, column_count, shift, n)
            for i in range(n):
                shift[i] += sd_change * z[i]
                variance[i] = block.variance.log_value[i] + shift[i]
            compute_exp(variance, variance, n)
        else:
            for i in range(n):
                variance[i] = block.variance.value[i]
                shaped[i] = block.inclusion_mask[i] * block.shape[i] * z[i]
        for i in range(n):
            scaled = block.scale[i] / variance[i]
            log_likelihood[i] = -block.shape[i] * shift[i] - scaled
            slope[i] = block.inclusion_mask[i] * (scaled - block.shape[i])
        add_products(&likelihood, block.inclusion_mask, log_likelihood, n)
        for j in range(column_count + 1):
            column = &block.basis[j][0] if j < column_count else &z[0]
            add_products(&slopes[j], slope, column, n)
            if not change:
                add_products(&crossed[j], shaped, column, n)

    initialise_from_prior(step, updated, column_count + 1)
    step.precision[column_count][column_count] = 1  # keeps the proposal proper for few genes
    for j in range(column_count + 1):
        if noise.trend.is_fixed if j < column_count else noise.log_variance_variance.is_fixed:
            step.weighted[j] = 0
            continue
        step.weighted[j] += reduce_sum(&slopes[j])
        if j == column_count or not noise.log_variance_variance.is_fixed:
            step.precision[column_count][j] += reduce_sum(&crossed[j])
        for i in range(column_count if j < column_count else 0):
            step.precision[j][i] += noise.information[j][i]
    factorise_gaussian(step)
    return reduce_sum(&likelihood) + compute_log_prior(updated)


cdef double compute_log_prior(const VariancePrior* noise) noexcept nogil:
    """Return the log prior density of the trend and of the standard deviation of x."""
    cdef double variance = noise.log_variance_variance.value, distance
    cdef double density = -(noise.log_variance_variance.prior[0] + 0.5) * log(variance)
    cdef Py_ssize_t j
    density -= noise.log_variance_variance.prior[1] / variance
    for j in range(noise.column_count):
        distance = noise.trend.value[j] - noise.trend.prior[0]
        density -= distance * distance / (2 * noise.trend.prior[1])
    return density
