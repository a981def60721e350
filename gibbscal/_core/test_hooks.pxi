# The primitives, exposed to Python for tests and benchmarks.

def evaluate_function(str name, const float[::1] x):
    """Return exp, exp2, exp2m1, log, sin or cos of each value."""
    result = np.empty(x.shape[0], dtype=np.float32)
    cdef float[::1] out = result
    cdef Py_ssize_t i
    if name == "exp":
        for i in range(x.shape[0]):
            out[i] = vector_exp(x[i])
    elif name == "exp2":
        for i in range(x.shape[0]):
            out[i] = vector_exp2(x[i])
    elif name == "exp2m1":
        for i in range(x.shape[0]):
            out[i] = vector_exp2m1(x[i])
    elif name == "log":
        for i in range(x.shape[0]):
            out[i] = vector_log(x[i])
    elif name == "sin":
        for i in range(x.shape[0]):
            out[i] = vector_sin(x[i])
    else:
        for i in range(x.shape[0]):
            out[i] = vector_cos(x[i])
    return result


def draw_variates(generator, str name, Py_ssize_t blocks, shape=1):
    """Return `blocks` blocks of words, uniforms, normals or gammas. `shape` is cycled."""
    cdef Generator* rng = <Generator*>get_address(generator)
    result = np.empty((blocks, BLOCK), dtype=np.uint64 if name == "words" else np.float32)
    cdef float* out = <float*>get_address(result)
    cdef float[::1] shapes
    cdef Py_ssize_t b
    if name == "words":
        fill_words(rng, <uint64_t*>out, blocks * BLOCK)
    elif name == "uniforms":
        for b in range(blocks):
            fill_uniforms(rng, out + b * BLOCK, BLOCK)
    elif name == "normals":
        for b in range(blocks):
            fill_normals(rng, out + b * BLOCK, BLOCK)
    else:
        shapes = np.resize(np.float32(shape), BLOCK)
        for b in range(blocks):
            fill_gammas(rng, &shapes[0], out + b * BLOCK, BLOCK)
    return result.reshape(-1)
