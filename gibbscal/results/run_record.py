"""The content of run.json."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gibbscal._utils.hashing import convert_to_json_value
from gibbscal._version import __version__
from gibbscal.results.gene_table import SUMMARY_COLUMNS
from gibbscal.stats.decision_rule import DecisionRule
from gibbscal.storage.file_index import translate_read_errors

if TYPE_CHECKING:
    from gibbscal.results.result import Result


def build_run_record(result: Result) -> dict[str, Any]:
    """Return the keys of run.json, which docs/output.md lists."""
    metadata, config = result.metadata, result.posterior.plan
    return {
        "version": __version__,
        "settings": {
            "model": metadata.model,
            **convert_to_json_value(metadata.contrast),
            "covariates": metadata.covariate_formula,
            **vars(config),
            **vars(result.rule),
            **convert_to_json_value(metadata.preprocessing),
            **metadata.options,
        },
        "seed": config.seed,
        "input_checksums": dict(metadata.checksums),
        "design": metadata.design_description,
        "plug_ins": dict(metadata.plug_ins),
        "counts": result.counts,
        "left_out": result.left_out,
        "spots_removed": {
            rule: dict(zip(metadata.arrays.names, counts.tolist(), strict=True))
            for rule, counts in metadata.arrays.removed.items()
        },
        "shift_removed": metadata.shift,
        "converged": result.converged,
        "convergence": vars(result.convergence),
        "approximate": result.posterior.approximate,
        "shared": {
            name: {key: row[key] for key in SUMMARY_COLUMNS} for name, row in result.shared.items()
        },
        "warnings": [vars(one) | {"arrays": list(one.arrays)} for one in result.warnings],
        "notes": tuple(caution.message for caution in metadata.cautions),
        "builds": result.posterior.builds,
        "cpu_seconds": result.cpu_seconds,
    }


def encode_run_record(record: dict[str, Any]) -> bytes:
    """Return `record` as strict JSON, with null for NaN and infinity."""
    finite_record = json.loads(json.dumps(record), parse_constant=lambda _: None)
    return f"{json.dumps(finite_record, indent=2)}\n".encode()


def read_decision_rule(record_path: Path) -> DecisionRule:
    """Return the rule that a run.json records, or the default rule if there is no file."""
    if not record_path.exists():
        return DecisionRule()
    with translate_read_errors(record_path, "record"):
        settings = json.loads(record_path.read_bytes())["settings"]
        return DecisionRule(**{name: settings[name] for name in vars(DecisionRule())})
