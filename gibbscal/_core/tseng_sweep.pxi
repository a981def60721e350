# Tseng's model (Blangiardo et al. 2006, section 3.2.2): d m_i ~ N(tau, r), r ~ IG(k / 2, k w / 2).
#
# The posterior is a transform of independent variates (Bailey 1994). With U and V uniform,
# S ~ Gamma(shape + 1) and X = U^(-1 / shape) - 1:
#
#   tau = oriented_mean + sqrt(2 scale X / n) cos(2 pi V)        r = scale (1 + X) / S
#
# U and V are updated by phase_rotation.pxi. S is the costliest to draw and affects only r. Genes of
# equal shape have exchangeable S, so it is drawn every STEP_PERIOD sweeps, and in the other sweeps
# each gene takes its neighbour's value. The values that one gene receives are independent.

cdef struct TsengBlock:
    float array_count[BLOCK]  # n
    float oriented_mean[BLOCK]  # mean of d m
    float rss[BLOCK]
    float shape[BLOCK]  # (k + n - 1) / 2
    float scale[BLOCK]  # (k w + rss) / 2
    float variance[BLOCK]  # r
    float log2_ratio[BLOCK]  # tau
    float exponent[BLOCK]  # -1 / (shape log 2)
    float width[BLOCK]  # sqrt(2 scale / n)
    float inverse_gamma[BLOCK + VECTOR]  # 1 / S, followed by a copy of its first elements
    uint32_t has_one_shape[VECTOR]  # only element 0 is used: the others keep rows aligned
    Phases radius  # U
    Phases angle  # V

cdef struct TsengShared:
    int64_t gene_count


cdef void sweep_tseng(
    Generator* rng, const SweepCounter* counter, void* parameters, void* blocks
) noexcept nogil:
    cdef Py_ssize_t b, gene_count = (<TsengShared*>parameters).gene_count
    for b in range(count_blocks(gene_count)):
        update_tseng_block(rng, counter, <TsengBlock*>blocks + b, get_block_length(gene_count, b))


cdef inline void update_tseng_block(
    Generator* rng, const SweepCounter* counter, TsengBlock* block, Py_ssize_t n
) noexcept nogil:
    cdef float x[BLOCK]
    cdef float angles[BLOCK]
    cdef Py_ssize_t i, shift = counter.sweeps % STEP_PERIOD * block.has_one_shape[0]
    if not block.radius.step[0]:
        initialise_tseng_block(block, n)
    if not shift:
        draw_tseng_gammas(rng, block, n)
    update_steps(rng, counter, RADIUS, block.radius.value, block.radius.step, n)
    update_steps(rng, counter, ANGLE, block.angle.value, block.angle.step, n)
    for i in range(n):
        x[i] = convert_to_folded_uniform(advance_phase(&block.radius, i))
        angles[i] = fabsf(<int32_t>advance_phase(&block.angle, i))
        angles[i] = muladd(angles[i], -M_PI * 2.0 ** -31, M_PI / 2)  # its sine is cos(2 pi V)
    for i in range(n):
        x[i] = block.exponent[i] * vector_log(x[i])
    for i in range(n):
        x[i] = vector_exp2m1(x[i])
    for i in range(n):
        block.log2_ratio[i] = muladd(
            block.width[i] * sqrtf(x[i]), vector_sin(angles[i]), block.oriented_mean[i]
        )
    for i in range(n):
        block.variance[i] = block.scale[i] * (ONE + x[i]) * block.inverse_gamma[shift + i]


cdef void initialise_tseng_block(TsengBlock* block, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    block.has_one_shape[0] = True
    for i in range(n):
        block.exponent[i] = -1 / (log(2) * block.shape[i])
        block.width[i] = sqrtf(TWO * block.scale[i] / block.array_count[i])
        block.has_one_shape[0] &= block.shape[i] == block.shape[0]


cdef void draw_tseng_gammas(Generator* rng, TsengBlock* block, Py_ssize_t n) noexcept nogil:
    cdef float shapes[BLOCK]
    cdef Py_ssize_t i
    for i in range(BLOCK):
        shapes[i] = block.shape[i] + ONE
    fill_gammas(rng, shapes, block.inverse_gamma, n)
    for i in range(n):
        block.inverse_gamma[i] = ONE / block.inverse_gamma[i]
    memcpy(block.inverse_gamma + n, block.inverse_gamma, VECTOR * sizeof(float))
