"""The compiled kernels, in the fastest build that this processor can run."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__
from numpy.typing import NDArray

# The processor features that each build needs, fastest first.
_REQUIRED_FEATURES = {
    "avx512": ("AVX512_SKX", "AVX2", "FMA3"),
    "avx2": ("AVX2", "FMA3"),
    "baseline": (),
}


def find_usable_builds() -> list[str]:
    """Return the builds that are installed and that this processor can run, fastest first."""
    return [
        name
        for name, features in _REQUIRED_FEATURES.items()
        if all(__cpu_features__.get(feature) for feature in features)
        and find_spec(f"{__name__}.{name}")
    ]


def _select_build() -> str:
    usable, forced = find_usable_builds(), os.environ.get("GIBBSCAL_BUILD")
    if not usable:
        raise ImportError("gibbscal's kernels are not compiled. Install it with `pip install .`.")
    if forced and forced not in usable:
        raise ImportError(
            f"GIBBSCAL_BUILD is {forced!r}, but this processor requires one of {usable}."
        )
    return forced or usable[0]


BUILD = _select_build()
if TYPE_CHECKING:
    from gibbscal._core import kernels as kernels
else:
    kernels = import_module(f"{__name__}.{BUILD}")


def create_generator(seed: np.random.SeedSequence) -> NDArray[np.void]:
    """Return a generator whose lanes start at independent points of SFC64's state space."""
    words = np.random.PCG64(seed).random_raw(kernels.GENERATOR.itemsize // 8)
    return np.asarray(words).view(kernels.GENERATOR)
