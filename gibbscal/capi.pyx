"""The C interface that other Cython packages cimport. capi.pxd documents it."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.string cimport memcpy

from gibbscal._core.structs cimport (
    BLOCK, VECTOR, Exports, Generator, KernelState, SliceTarget, Update,
)

import numpy as np

from gibbscal._core import create_generator, kernels

cdef const Exports* build = <Exports*>PyCapsule_GetPointer(kernels.EXPORTS, b"gibbscal.Exports")

cdef enum:
    MAX_PROPOSALS = 60

cdef struct DensityCallback:
    LogDensity density
    void* context
    Py_ssize_t first


def generator(seed):
    """Return the state of a random generator, as an array that can be copied and pickled.

    Parameters
    ----------
    seed : int
        Entropy for `numpy.random.SeedSequence`.
    """
    return create_generator(np.random.SeedSequence(seed))


cdef Random random_of(object generator) except NULL:
    if getattr(generator, "dtype", None) != kernels.GENERATOR or generator.size != 1:
        raise TypeError("Expected a generator from gibbscal.capi.generator(seed).")
    cdef unsigned char[::1] state = generator.view(np.uint8)
    return &state[0]


cdef Sampler sampler_of(object chain) except NULL:
    return PyCapsule_GetPointer(chain.get_capsule(), b"gibbscal.KernelState")


cdef inline Py_ssize_t load_block(const float* values, float* block, Py_ssize_t n) noexcept nogil:
    """Copy values to a block, repeating the last to fill a vector. Returns the padded length."""
    memcpy(block, values, n * sizeof(float))
    while n % VECTOR:
        block[n] = block[n - 1]
        n += 1
    return n


cdef void apply_by_blocks(
    Update update, Random random, const float* first, const float* second, float* out, Py_ssize_t n
) noexcept nogil:
    cdef float rows[3][BLOCK]
    cdef Py_ssize_t start = 0, count, length
    while start < n:
        count = min(n - start, <Py_ssize_t>BLOCK)
        load_block(first + start, rows[0], count)
        length = load_block(second + start, rows[1], count)
        update(<Generator*>random, rows[0], rows[1], rows[2], length)
        memcpy(out + start, rows[2], count * sizeof(float))
        start += count


cdef void normal_means(
    Random random, const float* precision, const float* weighted, float* out, Py_ssize_t n
) noexcept nogil:
    apply_by_blocks(build.draw_normal_means, random, precision, weighted, out, n)


cdef void inverse_gammas(
    Random random, const float* shape, const float* scale, float* out, Py_ssize_t n
) noexcept nogil:
    apply_by_blocks(build.draw_inverse_gammas, random, shape, scale, out, n)


cdef void call_density(
    void* context, const float* indices, const float* x, float* out, Py_ssize_t n
) noexcept nogil:
    cdef const DensityCallback* callback = <DensityCallback*>context
    cdef Py_ssize_t which[BLOCK]
    cdef Py_ssize_t i
    for i in range(n):
        which[i] = callback.first + <Py_ssize_t>indices[i]
    callback.density(callback.context, which, x, out, n)


cdef void slice_update(
    Random random,
    LogDensity density,
    void* context,
    const float* centre,
    const float* width,
    float* x,
    Py_ssize_t n,
) noexcept nogil:
    cdef float indices[BLOCK]
    cdef float centres[BLOCK]
    cdef float widths[BLOCK]
    cdef float values[BLOCK]
    cdef float current[BLOCK]
    cdef DensityCallback callback = DensityCallback(density, context, 0)
    cdef SliceTarget target = SliceTarget(
        call_density, &callback, &indices[0], 1, &current[0], &centres[0], &widths[0]
    )
    cdef Py_ssize_t i, count, length
    while callback.first < n:
        count = min(n - callback.first, <Py_ssize_t>BLOCK)
        load_block(centre + callback.first, centres, count)
        load_block(width + callback.first, widths, count)
        length = load_block(x + callback.first, values, count)
        for i in range(length):
            indices[i] = min(i, count - 1)
        call_density(&callback, indices, values, current, length)
        build.update_by_slice(<Generator*>random, &target, values, length, MAX_PROPOSALS)
        memcpy(x + callback.first, values, count * sizeof(float))
        callback.first += count


cdef void sweep(Sampler sampler, Py_ssize_t sweeps) noexcept nogil:
    for _ in range(sweeps):
        build.run_sweep(<KernelState*>sampler)


cdef Py_ssize_t gene_count(Sampler sampler) noexcept nogil:
    return (<KernelState*>sampler).gene_count


cdef void read_log2_ratios(Sampler sampler, float* out) noexcept nogil:
    build.gather_field(<KernelState*>sampler, (<KernelState*>sampler).ratio_offset, out)
