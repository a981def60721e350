# Types shared by every build of the kernels and by the public C interface.

from libc.stdint cimport int32_t, int64_t, uint64_t

cdef enum:
    BLOCK = 256  # genes updated together; every per-gene field is a row of this length
    VECTOR = 16  # kernels take lengths that are a multiple of this
    LANES = 32  # generators stepped side by side
    MAX_ROWS = 8  # per-gene parameters of a density

cdef struct Generator:
    # SFC64. Lane LANES generates scalar draws; the lanes after it are alignment padding.
    uint64_t a[LANES + 8]
    uint64_t b[LANES + 8]
    uint64_t c[LANES + 8]
    uint64_t counter[LANES + 8]

cdef struct SweepCounter:
    int64_t sweeps
    int64_t warmup

# Writes the log density of each x[i]. Its parameters are rows[i], rows[BLOCK + i] and so on.
ctypedef void (*Density)(
    void* context, const float* rows, const float* x, float* out, Py_ssize_t n
) noexcept nogil

cdef struct SliceTarget:
    Density density
    void* context
    const float* rows
    Py_ssize_t row_count
    const float* current  # the log density at the current x
    const float* centre  # approximate location and scale, which must not depend on x
    const float* width

ctypedef void (*Sweep)(
    Generator* rng, const SweepCounter* counter, void* shared, void* blocks
) noexcept nogil

cdef struct KernelState:
    # Pointers into a chain's state, and the sweep function that updates it.
    Sweep sweep
    Generator* rng
    SweepCounter* counter
    void* shared
    char* blocks
    Py_ssize_t block_size
    Py_ssize_t gene_count
    const int32_t* output_indices  # of each gene, or NULL for the identity permutation
    Py_ssize_t ratio_offset  # of log2_ratio, within a block

ctypedef void (*Update)(
    Generator* rng, const float* first, const float* second, float* out, Py_ssize_t n
) noexcept nogil

cdef struct Exports:
    Update draw_normal_means
    Update draw_inverse_gammas
    void (*update_by_slice)(Generator*, const SliceTarget*, float*, Py_ssize_t, int) noexcept nogil
    void (*run_sweep)(KernelState*) noexcept nogil
    void (*gather_field)(const KernelState*, Py_ssize_t, float*) noexcept nogil
