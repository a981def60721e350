"""Calibration files, and the keys of the posteriors that they store."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gibbscal._utils.atomic_write import write_atomically
from gibbscal._utils.hashing import compute_digest, convert_to_json_value
from gibbscal._utils.records import encode_record
from gibbscal.sampling.config import SamplingConfig
from gibbscal.storage import format_v1
from gibbscal.storage.file_index import read_index, translate_read_errors
from gibbscal.storage.hdf5_container import create_container, write_bytes_dataset
from gibbscal.storage.serialisation import deserialise_tree, serialise_tree


def save_calibration_file(path: Path, calibration: object) -> None:
    """Write the record `calibration` to `path`, atomically."""
    with (
        write_atomically(path, sync=True) as temporary_path,
        create_container(temporary_path, "calibration") as file,
    ):
        write_bytes_dataset(file, "calibration", serialise_tree(calibration))


def load_calibration_file(path: Path) -> Any:
    """Return the record in the calibration file of any format at `path`."""
    with translate_read_errors(path, "calibration"), path.open("rb") as stream:
        index = read_index(stream.fileno(), path, "calibration")
        content = index.read_dataset(stream.fileno(), "gibbscal/calibration")
        return (format_v1.decode_calibration if index.version == 1 else deserialise_tree)(content)


class _KeyText(str):
    """Text that `compute_digest` hashes without quotation marks."""

    __repr__ = str.__str__


def compute_posterior_key(
    statistics: Sequence[Any], dye_effect: bool, overrides: object, config: SamplingConfig
) -> str:
    """Return the key of a stored calibration posterior, which is the same in every format.

    Parameters
    ----------
    statistics : sequence of ndarray
        Each gene's array count, dye effect estimate, minimum RSS, intensity and inclusion mask.
    dye_effect : bool
        Whether the model has a dye effect.
    overrides : ParameterOverrides
        The priors, fixed values and initial values.
    config : SamplingConfig
        The calibration's run settings.
    """
    values = encode_record(overrides)[1]
    settings = {name: convert_to_json_value(values[name]) for name in ("priors", "fixed", "start")}
    config_text = _KeyText(
        f"Plan(seed={config.seed}, chains={config.chains}, warmup={config.warmup}, "
        f"draws={config.draws}, thin={config.thin}, keep={config.keep}, "
        f"summaries_only={config.summaries_only}, stride={config.stride})"
    )
    return compute_digest(*statistics, dye_effect, settings, config_text)
