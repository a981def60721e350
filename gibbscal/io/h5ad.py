"""AnnData files, which need the optional anndata package."""

import os
from types import ModuleType
from typing import Any

from gibbscal._utils.typing import File
from gibbscal.exceptions import InputError
from gibbscal.io import limits

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def import_anndata() -> ModuleType:
    """Return the anndata module, or raise an InputError that says how to install it."""
    try:
        import anndata
    except ImportError:
        raise InputError("AnnData needs an extra: pip install 'gibbscal[anndata]'.") from None
    return anndata


def is_hdf5_file(path: File) -> bool:
    """Return whether `path` is a readable regular file with the HDF5 signature."""
    if not (
        isinstance(path, str | os.PathLike) and os.path.isfile(path) and os.access(path, os.R_OK)
    ):
        return False
    with open(path, "rb") as stream:
        return stream.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE


def read_h5ad(path: File) -> Any:
    """Read an AnnData object, after checking its size."""
    anndata = import_anndata()
    limits.check_limit(str(path), os.path.getsize(path), limits.MAX_FILE_BYTES, "bytes")
    try:
        adata = anndata.read_h5ad(path, backed="r")
        try:
            limits.check_study_size(str(path), *adata.shape)
            return adata.to_memory()
        finally:
            adata.file.close()
    except InputError:
        raise
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a readable AnnData file: {error}.") from None
