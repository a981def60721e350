# A Metropolis-Hastings update of phi = (mu_s, log sd), sd = sqrt(v_s), in the calibration model.
#
# Each x = log s2 is transported so that it keeps its approximate quantile in its conditional given
# phi. The acceptance ratio is then nearly that of the marginal posterior of phi, which is close to
# normal, so an over-relaxed Newton proposal is usually accepted. With
# (d_mu, d_lambda) = phi - transport.mean, and c the gene's expansion point,
#
#   x = c + mean_slope d_mu + sd_slope d_lambda + exp(transport.stretch_rate d_lambda) z
#
# and z stays constant. So does (abar - gamma) / sqrt(s2), whose density cancels its Jacobian.

cdef enum:
    MIN_TRANSPORT_COUNT = 20  # of draws before the first proposal, and of proposals before use


cdef inline bint is_transport_efficient(const Transport* transport) noexcept nogil:
    return (
        transport.proposal_count >= MIN_TRANSPORT_COUNT
        and 2 * transport.accepted_count > transport.proposal_count
    )


cdef inline double get_log_sd(const VariancePrior* noise) noexcept nogil:
    return log(noise.log_variance_variance.value) / 2


cdef void adapt_transport(
    Generator* rng, ChannelShared* shared, ChannelBlock* blocks
) noexcept nogil:
    """Update the reference point, the slopes and the precision, and make a trial update."""
    cdef Transport* transport = &shared.transport
    transport.count += 1
    transport.mean[0] += (shared.noise.trend.value[0] - transport.mean[0]) / transport.count
    transport.mean[1] += (get_log_sd(&shared.noise) - transport.mean[1]) / transport.count
    if transport.count < MIN_TRANSPORT_COUNT:
        return

    cdef float mean = transport.mean[0], variance = exp(2 * transport.mean[1])
    cdef float deviation, weight
    cdef LaneSum weights
    cdef ChannelBlock* block
    cdef Py_ssize_t b, i, n
    clear_sums(&weights, 1)
    for b in range(count_blocks(shared.calibration.gene_count)):
        block = &blocks[b]
        n = get_block_length(shared.calibration.gene_count, b)
        for i in range(n):
            deviation = block.noise.variance.log_expansion_point[i] - mean
            # The prior's fraction of the conditional's mean curvature, by Stein's identity.
            weight = ONE / maximum(ONE + HALF * block.array_count[i] * variance + deviation, 1)
            block.mean_slope[i] = weight
            block.sd_slope[i] = weight * (TWO * deviation + variance * weight * (ONE - weight))
        add_products(&weights, block.mean_slope, block.noise.inclusion_mask, n)
    transport.stretch_rate = reduce_sum(&weights) / shared.noise.included_count
    adapt_transport_precision(shared, blocks, max(1 / (transport.proposal_count + 1), 0.1))
    transport.proposal_count += 1
    transport.accepted_count += update_by_transport(rng, shared, blocks)


cdef void adapt_transport_precision(
    ChannelShared* shared, const ChannelBlock* blocks, double rate
) noexcept nogil:
    """Move transport.precision towards the negative Hessian in phi at constant z."""
    cdef float dye = shared.calibration.dye_effect.value, stretch = shared.transport.stretch_rate
    cdef float mean = shared.noise.trend.value[0]
    cdef float precision = 1 / shared.noise.log_variance_variance.value
    cdef float gene_mean = shared.calibration.gene_mean.value
    cdef float gene_precision = 1 / shared.calibration.gene_variance.value
    cdef float x, r, z, curvature, gradient, error, level_term, first, second
    cdef float terms[3][BLOCK]
    cdef LaneSum sums[3]
    cdef const ChannelBlock* block
    cdef Py_ssize_t b, i, n
    clear_sums(sums, 3)
    for b in range(count_blocks(shared.calibration.gene_count)):
        block = &blocks[b]
        n = get_block_length(shared.calibration.gene_count, b)
        for i in range(n):
            x = block.noise.variance.log_value[i]
            r, z = x - mean, x - block.noise.variance.log_expansion_point[i]
            error = HALF * (block.gene_effect[i] - block.intensity[i])  # dgamma / dx
            level_term = gene_precision * (block.gene_effect[i] - gene_mean) * error
            curvature = compute_rss_scale(block, i, dye) / block.noise.variance.value[i]
            gradient = curvature - HALF * block.array_count[i] - precision * r - level_term
            curvature += gene_precision * error * error + HALF * level_term
            first, second = block.mean_slope[i], block.sd_slope[i] + stretch * z  # dx / dphi
            terms[0][i] = precision * square(ONE - first) + curvature * first * first
            terms[1][i] = precision * (ONE - first) * (TWO * r - second)
            terms[1][i] += curvature * first * second
            terms[2][i] = precision * (square(second - TWO * r) - TWO * r * r)
            terms[2][i] += curvature * second * second - gradient * stretch * stretch * z
        for i in range(3):
            add_products(&sums[i], terms[i], block.noise.inclusion_mask, n)
    for i in range(3):
        shared.transport.precision[i] *= 1 - rate
        shared.transport.precision[i] += rate * reduce_sum(&sums[i])


cdef struct TransportMap:
    # x' - x = stretch (x - c) + mean_step mean_slope + sd_step sd_slope
    float stretch
    float mean_step
    float sd_step


cdef inline float compute_transport_shift(
    TransportMap mapping, const ChannelBlock* block, Py_ssize_t i
) noexcept nogil:
    cdef const Variances* variances = &block.noise.variance
    return (
        mapping.stretch * (variances.log_value[i] - variances.log_expansion_point[i])
        + mapping.mean_step * block.mean_slope[i]
        + mapping.sd_step * block.sd_slope[i]
    )


cdef inline double evaluate_transport(
    const ChannelShared* shared,
    ChannelBlock* blocks,
    const VariancePrior* noise,
    TransportMap mapping,
    bint is_proposal,
    Gaussian* step,
) noexcept nogil:
    """Return the log posterior at the phi in `noise`, and set `step` to the proposal from there.

    For a proposal, the genes are first transported by `mapping`, and their sd_factor is saved.
    """
    cdef const Experiment* experiment = &shared.calibration
    cdef float dye = experiment.dye_effect.value, gene_mean = experiment.gene_mean.value
    cdef float gene_precision = 1 / experiment.gene_variance.value
    cdef float mean = noise.trend.value[0], precision = 1 / noise.log_variance_variance.value
    cdef float rate = shared.transport.stretch_rate
    cdef float x, factor, scaled, pull, gradient, level, level_pull
    cdef float half_shift[BLOCK]
    cdef float terms[3][BLOCK]  # -2 times the log density, and its derivatives in phi
    cdef LaneSum sums[3]
    cdef ChannelBlock* block
    cdef Py_ssize_t b, i, n
    clear_sums(sums, 3)
    for b in range(count_blocks(experiment.gene_count)):
        block = &blocks[b]
        n = get_block_length(experiment.gene_count, b)
        if is_proposal:
            for i in range(n):
                half_shift[i] = HALF * compute_transport_shift(mapping, block, i)
            compute_exp(half_shift, block.sd_factor, n)
        for i in range(n):
            factor = block.sd_factor[i] if is_proposal else ONE
            x = block.noise.variance.log_value[i]
            if is_proposal:
                x += TWO * half_shift[i]
            scaled = compute_rss_scale(block, i, dye) / (
                factor * factor * block.noise.variance.value[i]
            )
            level = transport_gene_effect(block, i, factor) if is_proposal else block.gene_effect[i]
            level_pull = gene_precision * (level - gene_mean)
            pull = precision * (x - mean)
            gradient = scaled - HALF * block.array_count[i] - pull
            gradient -= HALF * level_pull * (level - block.intensity[i])
            terms[2][i] = pull * (x - mean)
            x -= block.noise.variance.log_expansion_point[i]
            terms[0][i] = terms[2][i] + block.array_count[i] * x + TWO * scaled
            terms[0][i] += level_pull * (level - gene_mean)
            terms[1][i] = pull + gradient * block.mean_slope[i]
            terms[2][i] += gradient * (block.sd_slope[i] + rate * x)
        for i in range(3):
            add_products(&sums[i], terms[i], block.noise.inclusion_mask, n)

    # An over-relaxed Newton step. An indefinite precision gives NaN, which rejects the update.
    cdef double correlation = -0.45, variance = 1 - correlation * correlation
    step.size = 2
    step.weighted[0] = reduce_sum(&sums[1])
    step.weighted[1] = reduce_sum(&sums[2]) + noise.included_count * (rate - 1)
    for i in range(3):
        step.precision[i > 0][i > 1] = shared.transport.precision[i] / variance
    for i in range(2):
        step.weighted[i] *= (1 - correlation) / variance
    factorise_gaussian(step)
    cdef double log_sd = get_log_sd(noise)
    cdef double normaliser = noise.included_count * (log(precision) / 2 + rate * log_sd)
    return compute_log_prior(noise) + log_sd + normaliser - reduce_sum(&sums[0]) / 2


cdef inline float transport_gene_effect(
    const ChannelBlock* block, Py_ssize_t i, float factor
) noexcept nogil:
    return block.gene_effect[i] + (factor - ONE) * (block.gene_effect[i] - block.intensity[i])


cdef bint update_by_transport(
    Generator* rng, ChannelShared* shared, ChannelBlock* blocks
) noexcept nogil:
    """Apply one update, and return whether it was accepted."""
    cdef const Transport* transport = &shared.transport
    cdef VariancePrior proposal = shared.noise
    cdef TransportMap mapping = TransportMap(0, 0, 0)
    cdef Gaussian forward, backward
    cdef double step[2]
    cdef double log_ratio = -evaluate_transport(shared, blocks, &proposal, mapping, False, &forward)
    draw_gaussian(rng, &forward, step)
    cdef double stretch = exp(transport.stretch_rate * step[1]) - 1
    mapping = TransportMap(
        stretch,
        step[0] - stretch * (proposal.trend.value[0] - transport.mean[0]),
        step[1] - stretch * (get_log_sd(&proposal) - transport.mean[1]),
    )
    proposal.trend.value[0] += step[0]
    proposal.log_variance_variance.value *= exp(2 * step[1])
    log_ratio += evaluate_transport(shared, blocks, &proposal, mapping, True, &backward)
    log_ratio -= compute_gaussian_log_density(&forward, step)
    step[0], step[1] = -step[0], -step[1]
    if not log(draw_uniform(rng)) < log_ratio + compute_gaussian_log_density(&backward, step):
        return False

    cdef float mean = proposal.trend.value[0]
    cdef ChannelBlock* block
    cdef Py_ssize_t b, i
    for b in range(count_blocks(shared.calibration.gene_count)):
        block = &blocks[b]
        for i in range(get_block_length(shared.calibration.gene_count, b)):
            block.noise.variance.log_value[i] += compute_transport_shift(mapping, block, i)
            block.noise.variance.value[i] *= square(block.sd_factor[i])
            block.gene_effect[i] = transport_gene_effect(block, i, block.sd_factor[i])
            block.noise.mean[i] = mean
    shared.noise = proposal
    return True
