# The kernels' structs as NumPy dtypes.

cdef struct StructPrototypes:
    Generator generator
    SweepCounter counter
    ChannelShared channel
    ChannelBlock channel_block
    TsengShared tseng
    TsengBlock tseng_block
    MixtureShared mixture
    MixtureBlock mixture_block


def infer_dtype(value, str real="f8", str integer="i8"):
    """Return the dtype of a struct that Cython converted to a dict."""
    if isinstance(value, dict):
        return np.dtype([(name, infer_dtype(item, real, integer)) for name, item in value.items()])
    if isinstance(value, list):
        element = infer_dtype(value[0], real, integer)
        return np.dtype((element.base, (len(value), *element.shape)))
    return np.dtype(real if isinstance(value, float) else integer)


cdef tuple describe_structs():
    """Return the structs as NumPy dtypes, so that Python never repeats a layout."""
    cdef StructPrototypes prototypes
    memset(&prototypes, 0, sizeof(StructPrototypes))
    cdef dict structs = prototypes
    layouts = {
        family: (infer_dtype(structs[family]), infer_dtype(structs[f"{family}_block"], "f4", "u4"))
        for family in ("channel", "tseng", "mixture")
    }
    return infer_dtype(structs["generator"]), infer_dtype(structs["counter"]), layouts


GENERATOR, SWEEP_COUNTER, LAYOUTS = describe_structs()
