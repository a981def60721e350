"""The spots that a sampler analyses, and their order."""

from dataclasses import dataclass

import numpy as np

from gibbscal._utils.typing import Bools, Floats, Ints, Texts
from gibbscal.exceptions import InputError

MAX_GENES = 5_000_000


@dataclass(frozen=True, eq=False)
class GeneIndex:
    """The analysed spots, sorted by id so that the draws do not depend on the order of rows."""

    spots: Ints  # each gene's row in the study, in the sampler's order
    spot_ids: Texts  # of all the study's spots
    inclusion_mask: Floats  # 1 for a gene that informs the shared parameters, and 0 for a control

    @classmethod
    def from_spots(cls, ids: Texts, usable: Bools, control: Bools) -> GeneIndex:
        """Index the usable spots of a study.

        Parameters
        ----------
        ids : ndarray of str
            The id of every spot.
        usable : ndarray of bool
            The spots to analyse.
        control : ndarray of bool
            The spots that do not inform the shared parameters, unless all usable spots are such.
        """
        spots = np.flatnonzero(usable)
        if len(spots) > MAX_GENES:
            raise InputError(f"{len(spots):,} genes are more than the limit of {MAX_GENES:,}.")
        names = ids[spots].tolist()
        order = np.array(sorted(range(len(names)), key=names.__getitem__), dtype=np.intp)
        lengths = np.fromiter(map(len, names), np.intp, len(names))
        spots = spots[order[np.argsort(lengths[order], kind="stable")]]  # "9" before "10"
        return cls(spots, ids, (~control[spots] | control[spots].all()).astype(np.float64))

    def __len__(self) -> int:
        return len(self.spots)

    @property
    def ids(self) -> Texts:
        """The ids in the study's order, which is the order of all output."""
        return self.spot_ids[np.sort(self.spots)]

    @property
    def output_indices(self) -> Ints:
        """The output index of each gene, in the sampler's order."""
        return np.searchsorted(np.sort(self.spots), self.spots)

    def scatter_to_spots(self, values: Floats) -> Floats:
        """Return `values`, given in the sampler's order, for every spot, with NaN if unused."""
        scattered = np.full(len(self.spot_ids), np.nan)
        scattered[self.spots] = values
        return scattered
