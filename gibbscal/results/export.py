"""Write a result for other tools: the normalised matrix, a ranked list, and AnnData.

Each ``write_`` function returns a description of what the file holds.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from gibbscal._utils.output_guard import write_output
from gibbscal._utils.typing import File, Texts
from gibbscal._utils.validation import format_names
from gibbscal.data.conversion import convert_to_texts
from gibbscal.data.spot_matching import is_unlabelled
from gibbscal.exceptions import InputError
from gibbscal.io import write_table
from gibbscal.io.h5ad import import_anndata
from gibbscal.io.table import normalise_header
from gibbscal.results.metadata import FitMetadata

if TYPE_CHECKING:
    from gibbscal.results.result import Result

OUTPUT_KIND = "export"
_SYMBOL_HEADERS = ("genesymbol", "symbol", "genename", "genenames", "genes", "gene", "name")
_SIGNIFICANT_DIGITS = 7  # the values are stored in single precision


def write_matrix(metadata: FitMetadata, path: File) -> str:
    """Write the normalised log2 values, with a row per spot and a column per array."""
    arrays = metadata.arrays
    id_header = "id_" if "id" in arrays.names else "id"
    columns = {id_header: metadata.ids, **dict(zip(arrays.names, arrays.m, strict=True))}
    write_table(path, columns, _SIGNIFICANT_DIGITS, kind=OUTPUT_KIND, threads=None)
    return _describe_matrix(metadata)


def write_ranked_list(result: Result, path: File, label_column: str | None = None) -> str:
    """Write GSEA's .rnk format: unique labels and their signed statistics, highest first.

    Parameters
    ----------
    result : Result
        The fit. Control probes and the spots that it excluded are omitted.
    path : str or path-like
        The output file.
    label_column : str, optional
        The column of the gene table to label by. Default: the gene symbol if most spots have
        one, or else the id. Of the spots that share a label, the most extreme is kept.
    """
    columns = result.columns
    if "statistic" in columns:
        statistic_name, statistic = "statistic", columns["statistic"]
    else:
        statistic_name = "log2_ratio / sd"
        statistic = columns["log2_ratio"] / np.where(columns["sd"] == 0, 1, columns["sd"])
    is_ranked = result.metadata.analysed & np.isfinite(statistic)
    is_ranked &= ~np.asarray(columns.get("control", False), dtype=bool)
    if label_column is None:
        headers = {normalise_header(header): header for header in result.metadata.annotation}
        candidates = (headers[key] for key in _SYMBOL_HEADERS if key in headers)
        symbols = (h for h in candidates if np.mean(_get_labels(columns, h)[is_ranked] != "") > 0.5)
        label_column = next(symbols, "id")
    elif label_column not in columns:
        raise InputError(
            f"The gene table has no column {label_column!r}, only {format_names(list(columns))}."
        )
    labels = _get_labels(columns, label_column)
    rows = np.flatnonzero(is_ranked & (labels != ""))
    rows = rows[np.argsort(-np.abs(statistic[rows]), kind="stable")]
    rows = rows[np.unique(labels[rows], return_index=True)[1]]
    rows = rows[np.argsort(-statistic[rows], kind="stable")]
    ranking = {"label": labels[rows], "statistic": statistic[rows]}
    write_table(path, ranking, kind=OUTPUT_KIND, header=False)
    return f"{len(rows):,} values of {label_column}, ranked by {statistic_name}"


def build_anndata(result: Result) -> Any:
    """Return the normalised values as X, the arrays as `obs` and the gene table as `var`."""
    anndata = import_anndata()
    import pandas as pd

    metadata, arrays = result.metadata, result.metadata.arrays
    obs: dict[str, Any] = {header: list(cells) for header, cells in arrays.covariates.items()}
    obs |= dict(zip(arrays.channels, map(list, zip(*arrays.samples, strict=True)), strict=True))
    if arrays.weights is not None:
        obs["array_weight"] = arrays.weights
    var = result.table().set_index("id")
    record = {"model": metadata.model, "comparison": str(metadata.contrast)}
    return anndata.AnnData(
        arrays.m.copy(),
        # HDF5 does not allow a slash in a name.
        obs=pd.DataFrame(obs, index=list(arrays.names)).rename(columns=_replace_slashes),
        var=var.rename(columns=_replace_slashes),
        layers={"mean_log2_intensity": arrays.a.copy()} if len(arrays.channels) == 2 else None,
        uns={"gibbscal": record | {"values": _describe_matrix(metadata)}},
    )


def write_h5ad(result: Result, path: File) -> str:
    """Write `build_anndata` of the result."""
    adata = build_anndata(result)
    with write_output(path, OUTPUT_KIND) as temporary_path:
        adata.write_h5ad(temporary_path)
    return _describe_matrix(result.metadata)


def _describe_matrix(metadata: FitMetadata) -> str:
    arrays = metadata.arrays
    quantity = "log2 values" if len(arrays.channels) == 1 else "log2({1} / {0})"
    return (
        f"normalised {quantity.format(*arrays.channels)} of {len(metadata.ids):,} "
        f"{arrays.terms.feature}s in {len(arrays.names)} {arrays.terms.array}s"
    )


def _get_labels(columns: Any, header: str) -> Texts:
    """Return each spot's id, or the first of the names that it lists; "" if it has none."""
    labels = convert_to_texts(columns[header])
    if header == "id":
        return labels
    names = (label.partition(";")[0].partition("///")[0].strip() for label in labels)
    return convert_to_texts("" if is_unlabelled(name) else name for name in names)


def _replace_slashes(header: str) -> str:
    return header.replace("/", "_")
