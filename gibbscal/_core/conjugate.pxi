# Draws from conjugate conditionals.

cdef struct Parameter:
    # A parameter shared by all genes. Its prior is (mean, variance) for a normal, (shape, rate)
    # for the inverse of a variance, or (lower, upper) for a bounded one.
    double value
    double prior[2]
    int64_t is_fixed


cdef void draw_normal_means(
    Generator* rng, const float* precision, const float* weighted, float* out, Py_ssize_t n
) noexcept nogil:
    """Draw out ~ N(weighted / precision, 1 / precision)."""
    cdef float normals[BLOCK]
    cdef Py_ssize_t i
    fill_normals(rng, normals, n)
    for i in range(n):
        out[i] = (weighted[i] + normals[i] * sqrtf(precision[i])) / precision[i]


cdef void draw_inverse_gammas(
    Generator* rng, const float* shape, const float* scale, float* out, Py_ssize_t n
) noexcept nogil:
    """Draw out ~ IG(shape, scale)."""
    cdef float gammas[BLOCK]
    cdef Py_ssize_t i
    fill_gammas(rng, shape, gammas, n)
    for i in range(n):
        out[i] = scale[i] / gammas[i]


cdef void update_mean(
    Generator* rng, Parameter* mean, double precision, double weighted, double correlation=0
) noexcept nogil:
    """Draw a normal mean, given the data's total precision and precision-weighted sum.

    A negative `correlation` with the current value over-relaxes the draw (Adler 1981).
    """
    if not mean.is_fixed:
        precision += 1 / mean.prior[1]
        weighted += mean.prior[0] / mean.prior[1]
        mean.value = correlation * mean.value + (1 - correlation) * weighted / precision
        mean.value += draw_normal(rng) * sqrt((1 - correlation * correlation) / precision)


cdef void update_variance(
    Generator* rng, Parameter* variance, double count, double squares
) noexcept nogil:
    """Draw a normal variance, given the count and the sum of squared deviations."""
    if not variance.is_fixed:
        variance.value = variance.prior[1] + max(squares, 0.0) / 2
        variance.value /= draw_gamma(rng, variance.prior[0] + count / 2)


cdef void update_proportions(
    Generator* rng, const double* counts, double* out, Py_ssize_t n
) noexcept nogil:
    """Draw out ~ Dirichlet(counts)."""
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(n):
        out[j] = max(draw_gamma(rng, counts[j]), 1e-12)
        total += out[j]
    for j in range(n):
        out[j] /= total


cdef enum:
    MAX_COEFFICIENTS = 8

cdef struct Gaussian:
    # A small multivariate normal: its precision matrix P, and P times its mean.
    Py_ssize_t size
    double precision[MAX_COEFFICIENTS][MAX_COEFFICIENTS]
    double weighted[MAX_COEFFICIENTS]


cdef void factorise_gaussian(Gaussian* normal) noexcept nogil:
    """Replace P by its Cholesky factor L, and `weighted` by L^-1 weighted."""
    cdef Py_ssize_t i, j, k
    cdef double remainder
    for i in range(normal.size):
        for j in range(i + 1):
            remainder = normal.precision[i][j]
            for k in range(j):
                remainder -= normal.precision[i][k] * normal.precision[j][k]
            if j == i:
                normal.precision[i][j] = sqrt(remainder)
            else:
                normal.precision[i][j] = remainder / normal.precision[j][j]
                normal.weighted[i] -= normal.precision[i][j] * normal.weighted[j]
        normal.weighted[i] /= normal.precision[i][i]


cdef void draw_gaussian(Generator* rng, const Gaussian* normal, double* out) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in reversed(range(normal.size)):
        out[i] = normal.weighted[i] + draw_normal(rng)
        for j in range(i + 1, normal.size):
            out[i] -= normal.precision[j][i] * out[j]
        out[i] /= normal.precision[i][i]


cdef double compute_gaussian_log_density(const Gaussian* normal, const double* x) noexcept nogil:
    cdef double density = 0, deviate
    cdef Py_ssize_t i, j
    for i in range(normal.size):
        deviate = -normal.weighted[i]
        for j in range(i, normal.size):
            deviate += normal.precision[j][i] * x[j]
        density += log(normal.precision[i][i]) - deviate * deviate / 2
    return density
