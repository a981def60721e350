# The channel models of Blangiardo et al. 2006, section 3.2, and their calibration:
#
#   m_ig ~ N(delta + d_i tau_g, 2 s2_g)     abar_g ~ N(gamma_g, s2_g / 2n)
#   tau_g ~ N(mu_g, v_g)                    gamma_g ~ N(mu_gamma, v_gamma)
#   mu_g ~ N(mu_tau, v_tau)                 v_g ~ IG(nu, beta_g)
#
# A calibration is an experiment with no tau. Given delta, a gene's log-ratios reduce to
#
#   y = oriented_mean - delta imbalance     rss = min_rss + leverage (delta - dye_effect_estimate)^2
#
# The sweeps follow a fixed schedule. A full sweep updates everything. The others are cheaper: a
# comparison redraws tau, and updates the variances only of the genes whose tau depends on them;
# a calibration updates only (mu_s, v_s), by calibration_transport.pxi.

cdef enum:
    COMPARISON_PERIOD = 3  # sweeps per full sweep
    CALIBRATION_PERIOD = 2
    INTERWEAVING_PERIOD = 32  # sweeps per update_noise_prior, while the transport is in use
    INITIAL_FULL_SWEEPS = 24

cdef struct ChannelBlock:
    NoiseBlock noise
    float array_count[BLOCK]  # n
    float log_half_array_count[BLOCK]
    float intensity[BLOCK]  # abar
    float min_rss[BLOCK]
    float leverage[BLOCK]
    float dye_effect_estimate[BLOCK]
    float oriented_mean[BLOCK]  # mean of d m
    float imbalance[BLOCK]  # mean of d
    float prior_scale[BLOCK]  # beta_g
    float gene_effect[BLOCK]  # gamma
    float log2_ratio[BLOCK]  # tau
    Variances ratio_variance  # v
    float conditional_mean[BLOCK]  # of tau, given delta and the variances
    float conditional_sd[BLOCK]
    Phases phases  # of (tau - conditional_mean) / conditional_sd
    float mean_slope[BLOCK]  # the derivatives of E[log s2] in mu_s and in log sqrt(v_s)
    float sd_slope[BLOCK]
    float sd_factor[BLOCK]  # scratch for the transport

cdef struct Experiment:
    int64_t gene_count
    double included_count  # sum of inclusion_mask
    Parameter dye_effect
    Parameter gene_mean
    Parameter gene_variance

cdef struct RatioPrior:
    double mean  # mu_tau
    double variance  # v_tau
    double shape  # nu

cdef struct Transport:
    # Adapted in warm-up, then constant.
    double count  # of the draws of (mu_s, log sqrt(v_s)) in `mean`
    double mean[2]
    double precision[3]  # the lower triangle
    double stretch_rate
    double proposal_count
    double accepted_count

cdef struct ChannelShared:
    Experiment comparison  # its blocks come first; either experiment may have no genes
    Experiment calibration
    RatioPrior ratio
    VariancePrior noise
    Transport transport
    int64_t lazy_block_count  # the comparison's last blocks, updated only in full sweeps


cdef void sweep_channel(
    Generator* rng, const SweepCounter* counter, void* parameters, void* gene_blocks
) noexcept nogil:
    cdef ChannelShared* shared = <ChannelShared*>parameters
    cdef ChannelBlock* blocks = <ChannelBlock*>gene_blocks
    cdef Py_ssize_t gene_count = shared.comparison.gene_count, split = count_blocks(gene_count)
    if not gene_count:
        sweep_calibration(rng, counter, shared, blocks)
    elif shared.lazy_block_count and not is_full_sweep(counter, COMPARISON_PERIOD):
        sweep_lazily(rng, counter, shared, blocks)
    else:
        sweep_experiment(rng, counter, shared, &shared.comparison, blocks)
        if shared.calibration.gene_count:
            sweep_experiment(rng, counter, shared, &shared.calibration, blocks + split)
            gene_count = split * BLOCK + shared.calibration.gene_count
        update_noise_prior(rng, shared, blocks, gene_count)


cdef inline bint is_full_sweep(const SweepCounter* counter, int64_t period) noexcept nogil:
    return counter.sweeps < INITIAL_FULL_SWEEPS or counter.sweeps % period == 0


cdef void sweep_calibration(
    Generator* rng, const SweepCounter* counter, ChannelShared* shared, ChannelBlock* blocks
) noexcept nogil:
    cdef bint uses_transport = is_transport_efficient(&shared.transport)
    if not uses_transport or is_full_sweep(counter, CALIBRATION_PERIOD):
        sweep_experiment(rng, counter, shared, &shared.calibration, blocks)
    if not uses_transport or is_full_sweep(counter, INTERWEAVING_PERIOD):
        update_noise_prior(rng, shared, blocks, shared.calibration.gene_count)
    if shared.noise.trend.is_fixed or shared.noise.log_variance_variance.is_fixed:
        return
    if counter.warmup <= 4 * counter.sweeps < 4 * counter.warmup:
        adapt_transport(rng, shared, blocks)
    elif uses_transport:
        update_by_transport(rng, shared, blocks)


cdef void sweep_lazily(
    Generator* rng, const SweepCounter* counter, const ChannelShared* shared, ChannelBlock* blocks
) noexcept nogil:
    """Update the leading blocks given the shared parameters, and only tau in the lazy blocks."""
    cdef LaneSum unused[2]
    cdef Py_ssize_t b, n, block_count = count_blocks(shared.comparison.gene_count)
    clear_sums(unused, 2)
    for b in range(block_count):
        n = get_block_length(shared.comparison.gene_count, b)
        if b < block_count - shared.lazy_block_count:
            update_comparison_variances(rng, counter, shared, &blocks[b], True, n)
            draw_gene_effects(rng, &shared.comparison, &blocks[b], unused, n)
        draw_log2_ratios(rng, counter, shared, &blocks[b], n)


cdef void sweep_experiment(
    Generator* rng,
    const SweepCounter* counter,
    ChannelShared* shared,
    Experiment* experiment,
    ChannelBlock* blocks,
) noexcept nogil:
    cdef Conditional conditional
    cdef LaneSum levels[2]
    cdef bint is_comparison = experiment == &shared.comparison
    cdef float precision = 1 / shared.noise.log_variance_variance.value
    cdef ChannelBlock* block
    cdef Py_ssize_t b, n, block_count = count_blocks(experiment.gene_count)
    update_dye_effect(rng, experiment, &shared.ratio if is_comparison else NULL, blocks)
    clear_sums(levels, 2)
    for b in range(block_count):
        block = &blocks[b]
        n = get_block_length(experiment.gene_count, b)
        if is_comparison:
            update_comparison_variances(
                rng, counter, shared, block, b < block_count - shared.lazy_block_count, n
            )
            draw_log2_ratios(rng, counter, shared, block, n)
        else:
            build_noise_conditional(experiment, block, 0, &conditional, &conditional.first, n)
            update_variances(rng, counter, &block.noise.variance, &conditional, precision, 1, n)
        draw_gene_effects(rng, experiment, block, levels, n)

    # The sums are of deviations from the current mu_gamma.
    cdef double count = experiment.included_count, mean = experiment.gene_mean.value
    update_variance(rng, &experiment.gene_variance, count, reduce_sum(&levels[1]))
    cdef double variance = experiment.gene_variance.value
    cdef double weighted = (reduce_sum(&levels[0]) + count * mean) / variance
    update_mean(rng, &experiment.gene_mean, count / variance, weighted)


cdef void update_noise_prior(
    Generator* rng, ChannelShared* shared, ChannelBlock* blocks, Py_ssize_t gene_count
) noexcept nogil:
    """Update mu_s and v_s given gamma and tau. `gene_count` spans both experiments' blocks."""
    if is_variance_prior_fixed(&shared.noise):
        return
    cdef Py_ssize_t b, i, split = count_blocks(shared.comparison.gene_count)
    cdef ChannelBlock* block
    cdef float dye
    for b in range(count_blocks(gene_count)):
        block = &blocks[b]
        dye = (&shared.comparison if b < split else &shared.calibration).dye_effect.value
        for i in range(get_block_length(gene_count, b)):
            block.noise.scale[i] = compute_rss_scale(block, i, dye) + block.array_count[i] * square(
                block.intensity[i] - block.gene_effect[i]
            )
        for i in range(BLOCK if b < split else 0):
            block.noise.scale[i] += block.array_count[i] * square(
                HALF * (estimate_log2_ratio(block, i, dye) - block.log2_ratio[i])
            )
    cdef NoiseBlockView view = NoiseBlockView(<char*>blocks, sizeof(ChannelBlock), gene_count)
    update_prior_centred(rng, &shared.noise, view)
    update_prior_non_centred(rng, &shared.noise, view)


cdef inline float compute_rss_scale(
    const ChannelBlock* block, Py_ssize_t i, float dye
) noexcept nogil:
    """Return rss / 4, the scale in the likelihood of s2."""
    return <float>0.25 * (
        block.min_rss[i] + block.leverage[i] * square(dye - block.dye_effect_estimate[i])
    )


cdef inline float estimate_log2_ratio(
    const ChannelBlock* block, Py_ssize_t i, float dye
) noexcept nogil:
    return block.oriented_mean[i] - dye * block.imbalance[i]


cdef void update_dye_effect(
    Generator* rng, Experiment* experiment, const RatioPrior* ratio, const ChannelBlock* blocks
) noexcept nogil:
    """Draw delta with tau integrated out. Each gene informs it through rss and through y."""
    if experiment.dye_effect.is_fixed:
        return
    cdef LaneSum sums[2]
    cdef float precision[BLOCK]
    cdef float weighted[BLOCK]
    cdef float mean = ratio.mean if ratio else 0, floor = ratio.variance if ratio else 1
    cdef float y_precision
    cdef const ChannelBlock* block
    cdef Py_ssize_t b, i, n
    clear_sums(sums, 2)
    for b in range(count_blocks(experiment.gene_count)):
        block = &blocks[b]
        n = get_block_length(experiment.gene_count, b)
        for i in range(n):
            precision[i] = HALF * block.leverage[i] / block.noise.variance.value[i]
            weighted[i] = precision[i] * block.dye_effect_estimate[i]
        for i in range(n if ratio else 0):
            y_precision = block.imbalance[i] * block.array_count[i] / (
                TWO * block.noise.variance.value[i]
                + block.array_count[i] * (floor + block.ratio_variance.value[i])
            )
            precision[i] += y_precision * block.imbalance[i]
            weighted[i] += y_precision * (block.oriented_mean[i] - mean)
        add_products(&sums[0], block.noise.inclusion_mask, precision, n)
        add_products(&sums[1], block.noise.inclusion_mask, weighted, n)
    update_mean(rng, &experiment.dye_effect, reduce_sum(&sums[0]), reduce_sum(&sums[1]), -0.6)


cdef inline void build_noise_conditional(
    const Experiment* experiment,
    const ChannelBlock* block,
    float fitted_count,
    Conditional* conditional,
    NormalTerm* level,
    Py_ssize_t n,
) noexcept nogil:
    """Set the likelihood of s2 from rss, and `level` from abar ~ N(mu_gamma, v_gamma + s2 / 2n)."""
    cdef float dye = experiment.dye_effect.value, mean = experiment.gene_mean.value
    cdef float variance = experiment.gene_variance.value
    cdef Py_ssize_t i
    for i in range(n):
        conditional.mean[i] = block.noise.mean[i]
        conditional.shape[i] = HALF * (block.array_count[i] - fitted_count)
        conditional.scale[i] = compute_rss_scale(block, i, dye)
    for i in range(n):
        level.floor[i] = TWO * block.array_count[i] * variance
        level.squared[i] = TWO * block.array_count[i] * square(block.intensity[i] - mean)


cdef void update_comparison_variances(
    Generator* rng,
    const SweepCounter* counter,
    const ChannelShared* shared,
    ChannelBlock* block,
    bint may_swap,
    Py_ssize_t n,
) noexcept nogil:
    """Update s2 and v with tau integrated out, y ~ N(mu_tau, v_tau + v + 2 s2 / n).

    Then set tau's conditional, from y ~ N(tau, 2 s2 / n) and tau ~ N(mu_tau, v_tau + v).
    """
    cdef Conditional noise, change  # of s2 and of v
    cdef float deviation[BLOCK]
    cdef float dye = shared.comparison.dye_effect.value
    cdef float precision = 1 / shared.noise.log_variance_variance.value
    cdef float mean = shared.ratio.mean, floor = shared.ratio.variance, shape = shared.ratio.shape
    cdef float prior, error, shrinkage
    cdef Py_ssize_t i
    build_noise_conditional(&shared.comparison, block, 1, &noise, &noise.second, n)
    for i in range(n):
        deviation[i] = estimate_log2_ratio(block, i, dye) - mean
        noise.first.floor[i] = HALF * block.array_count[i] * (floor + block.ratio_variance.value[i])
        noise.first.squared[i] = HALF * block.array_count[i] * square(deviation[i])
    update_variances(rng, counter, &block.noise.variance, &noise, precision, 2, n)
    for i in range(n):
        change.mean[i] = ZERO
        change.shape[i] = shape
        change.scale[i] = block.prior_scale[i]
        change.first.floor[i] = floor + TWO * block.noise.variance.value[i] / block.array_count[i]
        change.first.squared[i] = square(deviation[i])
    update_variances(rng, counter, &block.ratio_variance, &change, 0, 1, n)
    if may_swap:
        swap_variances(rng, block, &noise, &change, precision, n)
    for i in range(n):
        prior = floor + block.ratio_variance.value[i]
        error = TWO * block.noise.variance.value[i]
        shrinkage = prior / (block.array_count[i] * prior + error)
        block.conditional_mean[i] = mean + block.array_count[i] * shrinkage * deviation[i]
        block.conditional_sd[i] = sqrtf(shrinkage * error)


cdef inline void swap_variances(
    Generator* rng,
    ChannelBlock* block,
    const Conditional* conditional,
    const Conditional* prior,
    float precision,
    Py_ssize_t n,
) noexcept nogil:
    """Propose exchanging v and 2 s2 / n, which moves between the two modes of a large y.

    The exchange preserves the density of y, and has a unit Jacobian in the logarithms.
    """
    cdef Variances* noise = &block.noise.variance
    cdef Variances* change = &block.ratio_variance
    cdef float uniforms[BLOCK]
    cdef float log_ratio[BLOCK]
    cdef float odds[BLOCK]
    cdef float s, x, v, w, new_s, new_x, new_v, new_w, level, new_level
    cdef bint accepted
    cdef Py_ssize_t i
    fill_uniforms(rng, uniforms, n)
    for i in range(n):
        s, x, v, w = noise.value[i], noise.log_value[i], change.value[i], change.log_value[i]
        new_s, new_x = v * HALF * block.array_count[i], w + block.log_half_array_count[i]
        new_v, new_w = TWO * s / block.array_count[i], x - block.log_half_array_count[i]
        level, new_level = conditional.second.floor[i] + s, conditional.second.floor[i] + new_s
        log_ratio[i] = TWO * (
            compute_conjugate_term(conditional, i, precision, new_x, new_s)
            - compute_conjugate_term(conditional, i, precision, x, s)
            + prior.shape[i] * (w - new_w)
            + prior.scale[i] * (new_v - v) / (v * new_v)
        ) + conditional.second.squared[i] * (new_s - s) / (level * new_level)
        uniforms[i] *= uniforms[i] * new_level / level
    compute_exp(log_ratio, odds, n)  # the ratio is squared, which avoids a square root
    for i in range(n):
        s, x, v, w = noise.value[i], noise.log_value[i], change.value[i], change.log_value[i]
        new_s, new_x = v * HALF * block.array_count[i], w + block.log_half_array_count[i]
        new_v, new_w = TWO * s / block.array_count[i], x - block.log_half_array_count[i]
        accepted = uniforms[i] < odds[i]
        noise.value[i] = new_s if accepted else s
        noise.log_value[i] = new_x if accepted else x
        change.value[i] = new_v if accepted else v
        change.log_value[i] = new_w if accepted else w


cdef inline void draw_log2_ratios(
    Generator* rng,
    const SweepCounter* counter,
    const ChannelShared* shared,
    ChannelBlock* block,
    Py_ssize_t n,
) noexcept nogil:
    """Draw tau. An update of (mu_s, v_s) rescales s2 at constant tau, invalidating `phases`."""
    cdef float normals[BLOCK]
    cdef Py_ssize_t i
    if is_variance_prior_fixed(&shared.noise):
        rotate_normals(rng, counter, &block.phases, normals, n)
    else:
        fill_normals(rng, normals, n)
    for i in range(n):
        block.log2_ratio[i] = muladd(block.conditional_sd[i], normals[i], block.conditional_mean[i])


cdef inline void draw_gene_effects(
    Generator* rng, const Experiment* experiment, ChannelBlock* block, LaneSum* sums, Py_ssize_t n
) noexcept nogil:
    """Draw gamma given abar ~ N(gamma, s2 / 2n). Sum gamma - mu_gamma and its square."""
    cdef float deviation[BLOCK]
    cdef float mean = experiment.gene_mean.value, prior = experiment.gene_variance.value
    cdef float s, shrinkage
    cdef Py_ssize_t i
    fill_normals(rng, deviation, n)
    for i in range(n):
        s = block.noise.variance.value[i]
        shrinkage = prior / (TWO * block.array_count[i] * prior + s)
        deviation[i] *= sqrtf(shrinkage * s)
        deviation[i] += TWO * block.array_count[i] * shrinkage * (block.intensity[i] - mean)
        block.gene_effect[i] = mean + deviation[i]
        deviation[i] *= block.noise.inclusion_mask[i]
    add_products(&sums[0], deviation, block.noise.inclusion_mask, n)
    add_products(&sums[1], deviation, deviation, n)
