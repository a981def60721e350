# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""Three uses of gibbscal's C interface. Each runs its whole loop without the GIL."""

from libc.math cimport expf

from gibbscal cimport capi

import numpy as np

from gibbscal.capi import generator


def normal_model(values, Py_ssize_t draws, seed):
    """Return Gibbs draws (draw, row) of each row's mean and variance, with prior 1 / variance."""
    values = np.asarray(values, np.float32)
    cdef Py_ssize_t row_count = len(values), draw, i
    cdef float count = values.shape[1]
    cdef float[::1] average = values.mean(axis=1), squares = count * values.var(axis=1)
    cdef float[::1] variance = values.var(axis=1)
    cdef float[::1] shape = np.full(row_count, count / 2, np.float32)
    cdef float[::1] precision = np.empty(row_count, np.float32), weighted = precision.copy()
    cdef float[::1] scale = precision.copy()
    cdef float[:, ::1] means = np.empty((draws, row_count), np.float32), variances = means.copy()
    cdef float error
    state = generator(seed)  # must outlive the pointer
    cdef capi.Random random = capi.random_of(state)
    with nogil:
        for draw in range(draws):
            for i in range(row_count):
                precision[i] = count / variance[i]
                weighted[i] = precision[i] * average[i]
            capi.normal_means(random, &precision[0], &weighted[0], &means[draw, 0], row_count)
            for i in range(row_count):
                error = means[draw, i] - average[i]
                scale[i] = (squares[i] + count * error * error) / 2
            capi.inverse_gammas(random, &shape[0], &scale[0], &variance[0], row_count)
            variances[draw, :] = variance
    return np.asarray(means), np.asarray(variances)


cdef void compute_poisson_density(
    void* context, const Py_ssize_t* which, const float* x, float* out, Py_ssize_t n
) noexcept nogil:
    cdef const float* counts = <const float*>context
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = counts[which[i]] * x[i] - expf(x[i])


def log_rates(counts, Py_ssize_t draws, seed):
    """Return draws (draw, count) of each positive Poisson count's log rate, with a flat prior."""
    cdef float[::1] observed = np.array(counts, np.float32)
    cdef float[::1] centre = np.log(observed), width = 1 / np.sqrt(observed), x = centre.copy()
    cdef Py_ssize_t draw, n = len(observed)
    cdef float[:, ::1] out = np.empty((draws, n), np.float32)
    state = generator(seed)
    cdef capi.Random random = capi.random_of(state)
    with nogil:
        for draw in range(draws):
            capi.slice_update(
                random, compute_poisson_density, &observed[0], &centre[0], &width[0], &x[0], n
            )
            out[draw, :] = x
    return np.asarray(out)


def log2_ratios(chain, Py_ssize_t draws, Py_ssize_t thin=1):
    """Advance a chain from `model.chain(...)`, and return its log-ratios (draw, gene)."""
    cdef capi.Sampler sampler = capi.sampler_of(chain)
    cdef float[:, ::1] out = np.empty((draws, capi.gene_count(sampler)), np.float32)
    cdef Py_ssize_t draw
    with nogil:
        for draw in range(draws):
            capi.sweep(sampler, thin)
            capi.read_log2_ratios(sampler, &out[draw, 0])
    return np.asarray(out)
