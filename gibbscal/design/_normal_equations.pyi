from gibbscal._utils.typing import Bools, Floats, Ints

class NormalEquations:
    def __init__(self, matrix: Floats, weights: Floats, pattern: Bools) -> None: ...
    def fit_genes(
        self,
        values: Floats,
        contrasts: Floats,
        estimate: Floats,
        variance: Floats,
        covariance: Floats | None,
        residuals: Floats,
        rss: Floats,
        df: Ints,
    ) -> None: ...
