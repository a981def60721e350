# Runs any model's sweep, and records what it draws.


cdef void run_sweep(KernelState* state) noexcept nogil:
    state.sweep(state.rng, state.counter, state.shared, state.blocks)
    state.counter.sweeps += 1


cdef inline const float* get_field(
    const KernelState* state, Py_ssize_t block, Py_ssize_t offset
) noexcept nogil:
    return <const float*>(state.blocks + block * state.block_size + offset)


cdef void gather_field(const KernelState* state, Py_ssize_t offset, float* out) noexcept nogil:
    """Copy one per-gene field out of the blocks."""
    cdef const float* values
    cdef const int32_t* indices
    cdef Py_ssize_t b, i, group, n
    for b in range(count_blocks(state.gene_count)):
        n = min(state.gene_count - b * BLOCK, <Py_ssize_t>BLOCK)
        values = get_field(state, b, offset)
        if state.output_indices:
            indices = state.output_indices + b * BLOCK
            for group in range(n // 8):
                for i in range(8):  # a constant length unrolls the loop
                    out[indices[8 * group + i]] = values[8 * group + i]
            for i in range(n & -8, n):
                out[indices[i]] = values[i]
        else:
            memcpy(out + b * BLOCK, values, n * sizeof(float))


cdef inline void add_field_moments(
    const float* values, Py_ssize_t moment_count, double* sums, Py_ssize_t n
) noexcept nogil:
    """Add the first `moment_count` of value, square and sign indicator to the rows of `sums`."""
    cdef double value
    cdef Py_ssize_t i
    for i in range(n):
        value = values[i]
        sums[i] += value
        if moment_count > 1:
            sums[BLOCK + i] += value * value
        if moment_count > 2:
            sums[2 * BLOCK + i] += 1.0 if value > 0 else 0.0


cdef void add_moments(
    const KernelState* state, const Py_ssize_t* fields, Py_ssize_t field_count, double* sums
) noexcept nogil:
    """Add the current draw to `sums`. A row of `fields` is (byte offset, moment count)."""
    cdef Py_ssize_t b, field, moment_count, n
    for b in range(count_blocks(state.gene_count)):
        n = get_block_length(state.gene_count, b)
        for field in range(field_count):
            moment_count = fields[2 * field + 1]
            add_field_moments(get_field(state, b, fields[2 * field]), moment_count, sums, n)
            sums += moment_count * BLOCK


def add_checksums(const uint32_t[:, ::1] words, uint64_t first_draw, uint32_t[::1] checksums):
    """Add `words` (draw, column) to `checksums`, modulo 2^32.

    `checksums` has the sum of each column, and then the sum of all words weighted by their draw's
    number, which depends on the order of the draws. The first row's number is `first_draw` + 1.
    """
    cdef Py_ssize_t draw = 0, draw_count = words.shape[0], column_count = words.shape[1]
    if checksums.shape[0] != column_count + 1:
        raise ValueError(f"checksums must have {column_count + 1} elements.")
    with nogil:
        while draw + 4 <= draw_count:  # a constant row count unrolls the inner loop
            add_rows(&words[draw, 0], 4, column_count, first_draw + draw + 1, &checksums[0])
            draw += 4
        for draw in range(draw, draw_count):
            add_rows(&words[draw, 0], 1, column_count, first_draw + draw + 1, &checksums[0])


cdef inline void add_rows(
    const uint32_t* rows, uint32_t row_count, Py_ssize_t n, uint32_t number, uint32_t* checksums
) noexcept nogil:
    cdef uint32_t row, suffix_sum, total = 0, weighted = 0
    cdef Py_ssize_t i
    for i in range(n):
        suffix_sum = 0
        for row in range(row_count):
            weighted += suffix_sum  # a word is added once for each row before its own
            suffix_sum += rows[(row_count - 1 - row) * n + i]
        total += suffix_sum
        checksums[i] += suffix_sum
    checksums[n] += number * total + weighted


cdef class Runner:
    """Updates, in place, the chain state that the constructor's arrays hold."""

    cdef KernelState state
    cdef object arrays

    def __init__(self, str family, generator, counter, shared, blocks, output_indices):
        cdef Py_ssize_t gene_count = len(output_indices)
        if (shared.dtype, blocks.dtype) != LAYOUTS[family] or len(blocks) * BLOCK < gene_count:
            raise ValueError(f"shared and blocks do not have the layout of family {family!r}.")
        self.arrays = (generator, counter, shared, blocks, output_indices)
        self.state = KernelState(
            sweep=get_sweep(family),
            rng=<Generator*>get_address(generator),
            counter=<SweepCounter*>get_address(counter),
            shared=get_address(shared),
            blocks=<char*>get_address(blocks),
            block_size=blocks.itemsize,
            gene_count=gene_count,
            output_indices=NULL,
            ratio_offset=blocks.dtype.fields["log2_ratio"][1],
        )
        if (output_indices[1:] < output_indices[:gene_count - 1]).any():
            self.state.output_indices = <int32_t*>get_address(output_indices)

    def get_capsule(self):
        """Return a pointer to the KernelState, valid for the lifetime of this runner."""
        return PyCapsule_New(&self.state, b"gibbscal.KernelState", NULL)

    def run_sweeps(
        self,
        Py_ssize_t sweeps,
        Py_ssize_t thin,
        Py_ssize_t stride,
        const Py_ssize_t[:, ::1] moments,
        double[:, :, ::1] sums,
        const Py_ssize_t[::1] gene_offsets,
        float[:, :, ::1] gene_draws,
        const Py_ssize_t[::1] shared_offsets,
        double[:, ::1] shared_draws,
    ):
        """Run `sweeps` sweeps. After warm-up, every `thin`th is a draw and is added to `sums`.

        `moments` has a row (field offset, row count) for each field in `sums` (block, row, gene).
        Every `stride`th draw is copied to `gene_draws` (field, draw, gene) and `shared_draws`
        (draw, field), which must be large enough.
        """
        cdef KernelState* state = &self.state
        cdef Py_ssize_t sampling_sweeps, row, recorded = 0
        with nogil:
            for _ in range(sweeps):
                run_sweep(state)
                sampling_sweeps = state.counter.sweeps - state.counter.warmup
                if sampling_sweeps <= 0 or sampling_sweeps % thin:
                    continue
                add_moments(state, &moments[0, 0], moments.shape[0], &sums[0, 0, 0])
                if sampling_sweeps % (thin * stride):
                    continue
                for row in range(gene_offsets.shape[0]):
                    gather_field(state, gene_offsets[row], &gene_draws[row, recorded, 0])
                for row in range(shared_offsets.shape[0]):
                    shared_draws[recorded, row] = (
                        <double*>(<char*>state.shared + shared_offsets[row])
                    )[0]
                recorded += 1


cdef Sweep get_sweep(str family) noexcept:
    if family == "channel":
        return sweep_channel
    if family == "tseng":
        return sweep_tseng
    return sweep_mixture
