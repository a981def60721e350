# Parameters that the sweep integrates out, drawn only to be stored. Each has its own generator.

def draw_array_effects(generator, const float[:, ::1] variance, const float[:, ::1] deviation):
    """Draw alpha (draw, array, gene), given s2 (draw, gene) and a - abar (array, gene).

    alpha is N(a - abar, s2 / 2), conditioned on summing to zero over a gene's arrays.
    Missing deviations are NaN.
    """
    cdef Generator* rng = <Generator*>get_address(generator)
    cdef Py_ssize_t array_count = deviation.shape[0], gene_count = deviation.shape[1]
    result = np.empty((variance.shape[0], array_count, gene_count), dtype=np.float32)
    cdef float[:, :, ::1] out = result
    cdef float normals[BLOCK]
    cdef float sums[BLOCK]
    cdef float counts[BLOCK]
    cdef float observed
    cdef Py_ssize_t draw, array, b, i, gene, n
    with nogil:
        for draw in range(variance.shape[0]):
            for b in range(count_blocks(gene_count)):
                n = min(gene_count - b * BLOCK, <Py_ssize_t>BLOCK)
                memset(sums, 0, sizeof(sums))
                memset(counts, 0, sizeof(counts))
                for array in range(array_count):
                    fill_normals(rng, normals, pad_length(n))
                    for i in range(n):
                        gene = b * BLOCK + i
                        observed = not isnan(deviation[array, gene])
                        out[draw, array, gene] = normals[i]
                        sums[i] += observed * normals[i]
                        counts[i] += observed
                for array in range(array_count):
                    for i in range(n):
                        gene = b * BLOCK + i
                        out[draw, array, gene] -= sums[i] / counts[i]
                        out[draw, array, gene] *= sqrtf(HALF * variance[draw, gene])
                        out[draw, array, gene] += deviation[array, gene]
    return result


def draw_ratio_means(
    generator,
    const float[:, ::1] log2_ratio,
    const float[:, ::1] ratio_variance,
    float mean,
    float variance,
):
    """Draw mu_g (draw, gene), given tau ~ N(mu_g, v) and mu_g ~ N(mean, variance)."""
    cdef Generator* rng = <Generator*>get_address(generator)
    cdef Py_ssize_t gene_count = log2_ratio.shape[1]
    result = np.empty((log2_ratio.shape[0], gene_count), dtype=np.float32)
    cdef float[:, ::1] out = result
    cdef float precision[BLOCK]
    cdef float weighted[BLOCK]
    cdef float drawn[BLOCK]
    cdef Py_ssize_t draw, b, i, gene, n
    with nogil:
        for draw in range(log2_ratio.shape[0]):
            for b in range(count_blocks(gene_count)):
                n = min(gene_count - b * BLOCK, <Py_ssize_t>BLOCK)
                for i in range(pad_length(n)):
                    gene = b * BLOCK + min(i, n - 1)
                    precision[i] = ONE / ratio_variance[draw, gene] + ONE / variance
                    weighted[i] = log2_ratio[draw, gene] / ratio_variance[draw, gene]
                    weighted[i] += mean / variance
                draw_normal_means(rng, precision, weighted, drawn, pad_length(n))
                memcpy(&out[draw, b * BLOCK], drawn, n * sizeof(float))
    return result
