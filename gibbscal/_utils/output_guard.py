"""Refuse to overwrite an input, a write-protected file or a file that gibbscal did not write.

Each directory has a hidden manifest with a line "<SHA-256> <kind> <name>" for every output
written there, so an output that the user has edited counts as the user's. A file that the
manifest does not name is recognised by its first bytes.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from gibbscal._utils.atomic_write import check_writable, translate_write_errors, write_atomically
from gibbscal._utils.hashing import compute_file_digest
from gibbscal._utils.typing import File
from gibbscal.exceptions import InputError

MANIFEST_NAME = ".gibbscal-outputs"

_SIGNATURE_BYTES = 1 << 16
# These formats name gibbscal in their content, so they need no manifest entry.
_SELF_DESCRIBING_SIGNATURES = {
    "results": (
        rb"(?s)<!doctype html>.{0,2000}<title>[^<]*\xc2\xb7 gibbscal</title>",
        rb'\{"gibbscal_contrasts": \[',
    ),
    "calibration": (rb"(?s)\x89HDF.*gibbscal_calibration_format",),
}
# Outputs of release 0.1.0, which wrote no manifest, and outputs copied without the manifest.
_SIGNATURES = {
    "results": (
        rb"id\t(.*\t)?log2_ratio\tsd\tlower\tupper\tp_up\tcalled\t.*\tstatus\n",
        rb"id\t(.*\t)?log2_ratio\tlower\tupper\tcalled\tstandard_error\t.*\tstatus\n",
        rb"id\t(.*\t)?called_by\thierarchical\.log2_ratio\t.*\tsam\.called\n",
        rb"model\tup\tdown\tanalysed\trule\nhierarchical\t",
        rb"model\thierarchical\ttseng\t.*\tsam\n",
        rb"name\tup\tdown\tanalysed\tconverged\tcomparison\n",
        rb'(?s)\{\n  "version": "[^"]*",\n  "settings": \{\n    "model": .*\n  "input_checksums": ',
    ),
    "convert": (rb"id\t(probe|(.*\t)?block\trow\tcolumn)\t.*\.fg\t",),
    "simulate": (
        rb"id\tlog2_ratio\tchanged\n",
        rb"id\tname\tself1\.Cy3\.fg\t.*\tswap2\.flag\n",
        rb"\w+\tCy3\tCy5\n(self\d\S*\tresting\tresting\n){3}(swap\d\S*\t\w+\t\w+\n){2}\Z",
        rb"Block\tRow\tColumn\tName\tID\tF532 Mean\t.*\tFlags\n1\t1\t1\tgene1\t1\t",
    ),
}


def check_outputs(paths: Iterable[File], kind: str, inputs: Iterable[File | None] = ()) -> None:
    """Raise an error unless every path is new or is an earlier output of the same kind.

    Parameters
    ----------
    paths : iterable of path-like
        The files that will be written.
    kind : str
        "results" for the files of a results directory, or else the name of the command.
    inputs : iterable of path-like or None
        The files that are read.
    """
    input_paths = [path for path in inputs if path is not None and os.path.exists(path)]
    for path in map(Path, paths):
        if not os.path.exists(path):
            _check_parent_directory(path)
            continue
        if any(path.samefile(input_path) for input_path in input_paths):
            raise InputError(f"Cannot write {path}: it is an input. Choose another output path.")
        check_writable(path)
        if not is_own_output(path, kind):
            raise InputError(
                f"Cannot write {path}: gibbscal did not write it as this output, or it has been "
                "edited since. Move it, or choose another output path."
            )


@contextmanager
def write_output(path: File, kind: str) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the enclosed block succeeds.

    Parameters
    ----------
    path : path-like
        The output file. Its directory is created if necessary.
    kind : str
        As in `check_outputs`, which is called first.
    """
    with write_outputs([path], kind) as (temporary_path,):
        yield temporary_path


@contextmanager
def write_outputs(paths: Sequence[File], kind: str) -> Iterator[list[Path]]:
    """Like `write_output`, but no file is replaced until every one has been written."""
    check_outputs(paths, kind)
    targets = [Path(os.path.realpath(path)) for path in paths]
    with ExitStack() as stack:
        temporary_paths = []
        for path, target in zip(paths, targets, strict=True):
            with translate_write_errors(path):
                target.parent.mkdir(parents=True, exist_ok=True)
            temporary_paths.append(stack.enter_context(write_atomically(path)))
        yield temporary_paths
        # Appending before the renames keeps both versions recognised if the process is killed.
        for temporary_path, target in zip(temporary_paths, targets, strict=True):
            if not _has_signature(temporary_path, _SELF_DESCRIBING_SIGNATURES.get(kind, ())):
                with _get_writable_manifest(target.parent).open("a") as manifest:
                    manifest.write(f"{_format_manifest_entry(temporary_path, kind, target.name)}\n")


def is_own_output(path: File, kind: str) -> bool:
    """Return whether `path` is an unedited output of this `kind`."""
    target = Path(os.path.realpath(path))
    with suppress(OSError):
        if not target.is_file():
            return False
        if _has_signature(target, _SELF_DESCRIBING_SIGNATURES.get(kind, ())):
            return True
        entries = [
            entry
            for manifest in target.parent.glob(f"{MANIFEST_NAME}*")
            for entry in manifest.read_text(errors="replace").splitlines()
        ]
        if any(entry.endswith(f" {quote(os.fsencode(target.name))}") for entry in entries):
            return _format_manifest_entry(target, kind, target.name) in entries
        return _has_signature(target, _SIGNATURES.get(kind, ()))
    return False


def _get_writable_manifest(directory: Path) -> Path:
    """Return the manifest, or a second one if another user of a shared directory owns it."""
    path = directory / MANIFEST_NAME
    if path.exists() and not os.access(path, os.W_OK):
        return directory / f"{MANIFEST_NAME}-{os.getuid()}"
    return path


def _check_parent_directory(path: Path) -> None:
    parent = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if not parent.is_dir():
        raise InputError(f"Cannot write {path}: {parent} is a file, not a directory.")
    if not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: the directory {parent} is write-protected.")


def _has_signature(path: Path, patterns: Iterable[bytes]) -> bool:
    with path.open("rb") as stream:
        content = stream.read(_SIGNATURE_BYTES)
    return any(re.match(pattern, content) for pattern in patterns)


def _format_manifest_entry(path: Path, kind: str, name: str) -> str:
    return f"{compute_file_digest(path)} {kind} {quote(os.fsencode(name))}"
