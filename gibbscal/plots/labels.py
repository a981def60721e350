"""Choose the names by which plots and tables refer to genes, arrays and channels."""

import re
from collections import Counter
from collections.abc import Iterable

from gibbscal._utils.typing import Ints
from gibbscal.data.spot_matching import is_unlabelled
from gibbscal.plots.chart import Label
from gibbscal.results.metadata import ArrayData, FitMetadata

# Annotation headers that name a gene, in order of preference, in lower case without punctuation.
_NAME_HEADERS = (
    *("genesymbol", "genesymbols", "symbol", "hgncsymbol", "genename", "genenames"),
    *("gene", "genes", "name", "probe"),
)


def find_name_headers(headers: Iterable[str]) -> list[str]:
    """Return those of the annotation's `headers` that name a gene, in order of preference."""
    keys = {header: re.sub("[^a-z]", "", header.lower()) for header in headers}
    return [header for name in _NAME_HEADERS for header, key in keys.items() if key == name]


def build_spot_labels(
    metadata: FitMetadata, spots: Ints, *, is_unique: bool = True
) -> list[list[str]]:
    """Return each spot's alternative labels. With `is_unique`, equal names get an id appended."""
    name_columns = [metadata.annotation[key] for key in find_name_headers(metadata.annotation)]
    labels = [
        [column[spot] for column in name_columns if not is_unlabelled(column[spot].strip())]
        + [metadata.ids[spot], f"row {spot + 1}"]
        for spot in spots.tolist()
    ]
    counts = Counter(label[0] for label in labels)
    return [
        [f"{label[0]} ({label[-2]})", *label] if is_unique and counts[label[0]] > 1 else label
        for label in labels
    ]


def build_array_labels(arrays: ArrayData, indices: Iterable[int]) -> list[Label]:
    """Return the alternative labels of the arrays at `indices`."""
    return [(arrays.names[index], f"{arrays.terms.array} {index + 1}") for index in indices]


def format_ratio_title(arrays: ArrayData) -> str:
    """Return the axis title for one array's log-ratios."""
    if len(arrays.channels) == 2:
        return f"log2 {arrays.channels[1]} / {arrays.channels[0]}"
    return f"log2 {arrays.terms.array} / average"
