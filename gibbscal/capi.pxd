# gibbscal's updates for other Cython packages: `from gibbscal cimport capi`.
# Every call goes to the build that suits the processor. A generator or a chain must be used by
# one thread at a time. Arrays may have any length and alignment.

ctypedef void* Random
ctypedef void* Sampler

# Writes log p(x[i]), up to a constant, for the value at index which[i] of the caller's array.
ctypedef void (*LogDensity)(
    void* context, const Py_ssize_t* which, const float* x, float* out, Py_ssize_t n
) noexcept nogil

# These pointers are valid for the lifetime of the object.
cdef Random random_of(object generator) except NULL  # from gibbscal.capi.generator(seed)
cdef Sampler sampler_of(object chain) except NULL  # from model.chain(...)

# out ~ N(weighted / precision, 1 / precision): the conditional of a normal mean.
cdef void normal_means(
    Random random, const float* precision, const float* weighted, float* out, Py_ssize_t n
) noexcept nogil

# out ~ IG(shape, scale): the conditional of a normal variance.
cdef void inverse_gammas(
    Random random, const float* shape, const float* scale, float* out, Py_ssize_t n
) noexcept nogil

# One slice update of each x. `centre` and `width` approximate its density's mode and SD. An
# inaccurate value only slows mixing, but neither may depend on the current x.
cdef void slice_update(
    Random random,
    LogDensity density,
    void* context,
    const float* centre,
    const float* width,
    float* x,
    Py_ssize_t n,
) noexcept nogil

cdef void sweep(Sampler sampler, Py_ssize_t sweeps) noexcept nogil
cdef Py_ssize_t gene_count(Sampler sampler) noexcept nogil
cdef void read_log2_ratios(Sampler sampler, float* out) noexcept nogil
