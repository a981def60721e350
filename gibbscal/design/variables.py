"""The targets' columns as typed variables, for each array or for each channel."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gibbscal._utils.typing import Bools, Floats, Texts
from gibbscal.data.study import Study
from gibbscal.exceptions import InputError

_INDIVIDUAL_HEADER = re.compile(r"(patient|subject|donor|pair)[\W_]*(id)?", re.IGNORECASE)
_BATCH_HEADER = re.compile(r"(batch|block)[\W_]*(id)?", re.IGNORECASE)
_MISSING_CELLS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "-", "?"})
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_COMMA_NUMBER = re.compile(r"[+-]?[0-9.]+,[0-9.,]+")


@dataclass(frozen=True, eq=False)
class Variable:
    """A column of the targets, or a pair such as ``RIN.Cy3`` and ``RIN.Cy5``.

    Attributes
    ----------
    name : str
        The header, without the channel's name.
    cells : ndarray of str
        Shaped (array, channel), with "" where missing. A single column fills every channel.
    is_per_channel : bool
        Whether each of two channels has its own column.
    """

    name: str
    cells: Texts
    is_per_channel: bool = False

    @property
    def is_individual(self) -> bool:
        """Whether the header names the individual that a sample came from."""
        return bool(_INDIVIDUAL_HEADER.fullmatch(self.name))

    @property
    def is_default(self) -> bool:
        """Whether the column is used without being requested."""
        return self.is_individual or bool(_BATCH_HEADER.fullmatch(self.name))

    @property
    def is_numeric(self) -> bool:
        """Whether most cells are numbers, in a column whose header does not imply labels."""
        cells = self.cells[self.cells != ""]
        count = sum(bool(_NUMBER.fullmatch(c) or _COMMA_NUMBER.fullmatch(c)) for c in cells)
        return 2 * count > len(cells) and not self.is_default

    def convert_to_factor(self, study: Study, required: Bools) -> Variable:
        """Return a copy with one spelling for each level. Refuse an empty `required` cell."""
        self._require_filled_cells(study, required)
        spellings: dict[str, str] = {}
        labels = [spellings.setdefault(cell.casefold(), cell) for cell in self.cells.flat]
        return replace(self, cells=np.array(labels, dtype=object).reshape(self.cells.shape))

    def get_numbers(self, study: Study, required: Bools) -> Floats:
        """Return the `required` cells as a vector of numbers. Refuse a cell that is not one."""
        self._require_filled_cells(study, required)
        is_number = np.vectorize(lambda cell: bool(_NUMBER.fullmatch(cell)))(self.cells)
        self._check_cells(
            study,
            required & ~is_number,
            "is {cell!r}, in a column of numbers",
            f"Write it with a decimal point and no comma or unit, or use C({self.name}) for labels",
        )
        return self.cells[required].astype(np.float64)

    def _require_filled_cells(self, study: Study, required: Bools) -> None:
        self._check_cells(study, required & (self.cells == ""), "is empty or missing", "Fill it in")

    def _check_cells(self, study: Study, is_invalid: Bools, problem: str, remedy: str) -> None:
        for array, channel in np.argwhere(is_invalid)[:1]:
            alternative = ", or pass --covariates none" if self.is_default else ""
            raise InputError(
                f"In the targets, {self.name} of {study.arrays[array]!r} "
                f"{problem.format(cell=self.cells[array, channel])}. {remedy}{alternative}."
            )


def list_variables(study: Study) -> Mapping[str, Variable]:
    """Return the study's covariate columns and its samples as variables, by name."""
    columns = {
        header: [
            "" if cell.strip().casefold() in _MISSING_CELLS else cell.strip() for cell in cells
        ]
        for header, cells in study.covariates.items()
    }
    channel_count = len(study.channels)
    variables = {
        header: Variable(header, np.array([cells] * channel_count, dtype=object).T)
        for header, cells in columns.items()
    }
    if channel_count == 2:
        first, second = (_find_channel_headers(columns, channel) for channel in study.channels)
        for name in (name for name in first if name in second):
            cells = np.array([columns[first[name]], columns[second[name]]], dtype=object).T
            variables[name] = Variable(name, cells, is_per_channel=True)
    if not any(name.casefold() == "sample" for name in variables):
        variables["Sample"] = Variable(
            "Sample", np.array(study.samples, dtype=object), channel_count == 2
        )
    return variables


def _find_channel_headers(columns: Mapping[str, object], channel: str) -> dict[str, str]:
    """Map each name to its header, where that is the name with `channel` before or after it."""
    channel = re.escape(channel)
    pattern = re.compile(rf"(.+?)[\W_]*{channel}\W?|{channel}[\W_]*(.+)", re.IGNORECASE)
    matches = filter(None, map(pattern.fullmatch, columns))
    return {match[1] or match[2]: match[0] for match in matches}
