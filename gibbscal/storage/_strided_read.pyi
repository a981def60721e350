import numpy as np
from numpy.typing import NDArray

def read_rows(descriptor: int, start: int, pitch: int, out: NDArray[np.uint8]) -> bool: ...
