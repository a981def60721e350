# All the kernels as one unit, so that they inline into each other. setup.py compiles this file
# once for each instruction set.

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport (
    INFINITY, M_PI, copysignf, exp, fabs, fabsf, isnan, log, log10, nextafterf, sqrt, sqrtf,
)
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from numpy.random cimport bitgen_t
from numpy.random.c_distributions cimport random_standard_gamma, random_standard_normal

from gibbscal._core.structs cimport (
    BLOCK, LANES, MAX_ROWS, VECTOR, SweepCounter, Exports, Generator, KernelState, Sweep,
    SliceTarget,
)

import numpy as np

cnp.import_array()


cdef inline void* get_address(cnp.ndarray array) noexcept:
    return cnp.PyArray_DATA(array)


include "vector_math.pxi"
include "rng.pxi"
include "phase_rotation.pxi"
include "conjugate.pxi"
include "slice_sampler.pxi"
include "gene_variance.pxi"
include "variance_prior.pxi"
include "channel_sweep.pxi"
include "calibration_transport.pxi"
include "derived_parameters.pxi"
include "tseng_sweep.pxi"
include "mixture_sweep.pxi"
include "mixture_weights.pxi"
include "runner.pxi"
include "struct_dtypes.pxi"
include "ranks.pxi"
include "autocorrelation.pxi"
include "diagnostics.pxi"
include "test_hooks.pxi"

cdef Exports exports = Exports(
    draw_normal_means, draw_inverse_gammas, update_by_slice, run_sweep, gather_field
)
EXPORTS = PyCapsule_New(&exports, b"gibbscal.Exports", NULL)
BLOCK_LENGTH = BLOCK
