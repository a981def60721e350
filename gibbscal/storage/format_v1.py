"""Reads format 1 by converting its names to those of format 2. Nothing here may change."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.hashing import compute_digest
from gibbscal._utils.records import decode_record, encode_record
from gibbscal.sampling.config import SamplingConfig
from gibbscal.sampling.state_layout import StateLayout
from gibbscal.storage.serialisation import deserialise_tree
from gibbscal.storage.state_format import StateFormat

STUDY_DIGEST_KEY = "format_1_digest"  # the only entry in the data of a converted identity

_TAGS = {
    "Analysis": "fit_metadata",
    "Arrays": "array_data",
    "Baseline": "calibration_estimates",
    "Blueprint": "state_layout",
    "Choices": "parameter_overrides",
    "Contrast": "contrast",
    "NoisePosterior": "noise_posterior",
    "Plan": "sampling_config",
    "Preprocessing": "preprocessing",
    "Study": "study",
}
_LAYOUT_FIELDS = {
    "genes": "gene_count",
    "blocks": "block_count",
    "held": "fixed_parameters",
    "asides": "derived_parameters",
    "arrays": "array_count",
}
_CALIBRATION_FIELDS = {"choices": "overrides", "learnt": "posterior_cache"}
_STUDY_DIGEST_FIELDS = (
    *("ids", "arrays", "channels", "samples", "foreground", "log2", "background", "replicates"),
    *("annotation", "control", "flagged", "saturated", "layout", "pixels", "mean_foreground"),
    "statistic",
)
_MOMENTS = (
    *(("log2_ratio", "value"), ("log2_ratio", "square"), ("log2_ratio", "positive")),
    *(("variance", "value"), ("variance", "square")),
    *(("ratio_variance", "value"), ("ratio_variance", "square"), ("p_null", "value")),
)
_BLOCK_LENGTH = 256


def _decode_record(tag: str, values: dict[str, Any]) -> Any:
    if tag == "Blueprint":
        values = {_LAYOUT_FIELDS.get(name, name): value for name, value in values.items()}
        values["moments"] = [moment for moment in _MOMENTS if moment[0] in values["gene_paths"]]
    if "notes" in values:
        values["cautions"] = tuple(map(_convert_note, values["notes"]))
    return decode_record(_TAGS[tag], values)


def _convert_note(note: str) -> Caution:
    is_dye_note = note.startswith("Dye bias is assumed absent")
    return Caution("dye-bias-assumed-absent" if is_dye_note else "note", note)


def decode_metadata(content: bytes) -> Any:
    """Return the record that a chain file stores with its draws."""
    return deserialise_tree(content, _decode_record)


def decode_calibration(content: bytes) -> Any:
    """Return the record in a calibration file."""
    values = deserialise_tree(content, _decode_record)
    return decode_record(
        "calibration", {_CALIBRATION_FIELDS.get(name, name): v for name, v in values.items()}
    )


def decode_manifest(content: bytes) -> dict[str, Any]:
    """Return a chain file's manifest with the entries of format 2."""
    values = deserialise_tree(content, _decode_record)
    layout, config = values["blueprint"], values["plan"]
    return {
        "run_id": compute_digest(values["identity"], config.seed),
        "state_layout": layout,
        "plan": config,
        "identity": convert_identity(values["identity"]),
        "is_adaptive": False,
        "indices": values["indices"],
        "state_format": StateFormat.from_dtype(_build_state_dtype(layout, config), {}),
    }


def convert_identity(identity: Mapping[str, str]) -> dict[str, Any]:
    """Return a run's identity, which was one digest and JSON texts, as format 2 has it."""
    settings = {name: json.loads(text) for name, text in identity.items() if name != "data"}
    return {"settings": settings, "data": {STUDY_DIGEST_KEY: identity.get("data")}}


def compute_study_digest(study: object) -> str:
    """Return the digest by which format 1 identifies `study`."""
    values = encode_record(study)[1]
    return compute_digest(*(values[name] for name in _STUDY_DIGEST_FIELDS))


def _list_vectors(names: str) -> list[tuple[Any, ...]]:
    return [(name, "f4", (_BLOCK_LENGTH,)) for name in names.split()]


def _list_parameter(*shape: int) -> list[tuple[Any, ...]]:
    return [("value", "f8", shape), ("prior", "f8", (2,)), ("held", "i8")]


def _build_state_dtype(layout: StateLayout, config: SamplingConfig) -> np.dtype[np.void]:
    """Return the packed dtype of a checkpoint, with the stored names of format 2."""
    variance = _list_vectors("value log_value anchor log_anchor")
    noise_block = [("variance", variance), *_list_vectors("weight shape scale mean")]
    noise_block += [("basis", "f4", (6, _BLOCK_LENGTH))]
    noise: list[tuple[Any, ...]]
    noise = [("columns", "i8"), ("trend", _list_parameter(6)), ("spread", _list_parameter())]
    noise += [("count", "f8"), ("gram", "f8", (6, 6)), ("information", "f8", (6, 6))]
    shared: list[tuple[Any, ...]]
    if layout.family == "channel":
        experiment: list[tuple[Any, ...]] = [("genes", "i8"), ("count", "f8")]
        experiment += [(n, _list_parameter()) for n in ("dye_effect", "gene_mean", "gene_variance")]
        ratio = [("mean", "f8"), ("variance", "f8"), ("shape", "f8")]
        shared = [("comparison", experiment), ("calibration", experiment)]
        shared += [("ratio", ratio), ("noise", noise)]
        block = [
            ("noise", noise_block),
            *_list_vectors("arrays log_half_arrays intensity least_rss leverage own_dye oriented"),
            *_list_vectors("imbalance prior_scale gene_effect log2_ratio"),
            ("ratio_variance", variance),
        ]
    elif layout.family == "tseng":
        shared = [("genes", "i8")]
        block = _list_vectors("arrays oriented rss shape scale variance log2_ratio")
    else:
        weights = [*_list_parameter(24), ("typical", "f8", (8,)), ("information", "f8", (8, 8))]
        shared = [("genes", "i8"), ("components", "i8"), ("slabs", "f8", (24,))]
        shared += [("weights", weights), ("inflation", _list_parameter()), ("noise", noise)]
        block = [
            ("noise", noise_block),
            *_list_vectors("estimate unscaled rss df log2_ratio leaning p_null"),
        ]
    gene_count, variables = layout.gene_count, layout.get_variables(config.keep)
    array_count = layout.array_count if "array_effect" in config.keep else 0
    return np.dtype(
        [
            ("blocks", block, (layout.block_count,)),
            ("sums", "f8", (-(-gene_count // _BLOCK_LENGTH), len(layout.moments), _BLOCK_LENGTH)),
            ("generators", [(name, "i8", (40,)) for name in ("a", "b", "c", "counter")], (3,)),
            ("shared", shared),
            ("clock", [("sweeps", "i8"), ("warmup", "i8")]),
            ("cpu_seconds", [("warmup", "f8"), ("sample", "f8")]),
            ("first_sweeps", "i8", (3,)),
            ("output_indices", "i4", (gene_count,)),
            ("deviations", "f4", (array_count, gene_count)),
            ("checksums", [(name, "u4", (v.nbytes // 4,)) for name, v in variables.items()]),
        ]
    )
