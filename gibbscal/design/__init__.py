"""Design matrices and contrasts from the targets of a study, and least squares on them."""

from gibbscal.design.contrast import Contrast, resolve_contrast
from gibbscal.design.design_matrix import Design, build_designs, build_sample_design
from gibbscal.design.direct_comparison import select_direct_comparison
from gibbscal.design.gene_status import ONLY_IN_PREFIX, compute_gene_status
from gibbscal.design.least_squares import LeastSquaresFit, fit_least_squares
from gibbscal.design.request import DesignRequest
from gibbscal.design.unused_columns import check_unused_columns

__all__ = [
    "ONLY_IN_PREFIX",
    "Contrast",
    "Design",
    "DesignRequest",
    "LeastSquaresFit",
    "build_designs",
    "build_sample_design",
    "check_unused_columns",
    "compute_gene_status",
    "fit_least_squares",
    "resolve_contrast",
    "select_direct_comparison",
]
