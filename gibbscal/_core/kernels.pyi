from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Singles = NDArray[np.float32]
_Doubles = NDArray[np.float64]
_Offsets = NDArray[np.intp]
_Struct = NDArray[np.void]

BLOCK_LENGTH: int
SWEEP_COUNTER: np.dtype[np.void]
EXPORTS: object
GENERATOR: np.dtype[np.void]
LAYOUTS: dict[str, tuple[np.dtype[np.void], np.dtype[np.void]]]
STATISTICS: tuple[str, ...]

class Runner:
    def __init__(
        self,
        family: str,
        generator: _Struct,
        counter: _Struct,
        shared: _Struct,
        blocks: _Struct,
        output_indices: NDArray[np.int32],
    ) -> None: ...
    def get_capsule(self) -> object: ...
    def run_sweeps(
        self,
        sweeps: int,
        thin: int,
        stride: int,
        moments: _Offsets,
        sums: _Doubles,
        gene_offsets: _Offsets,
        gene_draws: _Singles,
        shared_offsets: _Offsets,
        shared_draws: _Doubles,
    ) -> None: ...

def add_checksums(
    words: NDArray[np.uint32], first_draw: int, checksums: NDArray[np.uint32]
) -> None: ...
def describe_columns(
    draws: _Singles, scores: _Singles, tail: float, threshold: float
) -> _Doubles: ...
def draw_array_effects(generator: _Struct, variance: _Singles, deviation: _Singles) -> _Singles: ...
def draw_ratio_means(
    generator: _Struct, log2_ratio: _Singles, ratio_variance: _Singles, mean: float, variance: float
) -> _Singles: ...
def evaluate_function(name: str, x: _Singles) -> _Singles: ...
def draw_variates(
    generator: _Struct, name: str, blocks: int, shape: ArrayLike = ...
) -> NDArray[Any]: ...
