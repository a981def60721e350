"""The record of a run that has no chain file yet, because it is calibrating or preallocating."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gibbscal._utils.atomic_write import write_atomically
from gibbscal.storage import format_v1


def generate_id() -> str:
    """Return a random hexadecimal identifier, for a run or a file name."""
    return os.urandom(8).hex()


@dataclass(frozen=True)
class PendingRun:
    """The fields of RunManifest that are known before the sampler's input is built."""

    run_id: str
    identity: Mapping[str, Any]
    settings: Mapping[str, Any]  # fields of SamplingConfig
    is_adaptive: bool


def save_pending_run(path: Path, run: PendingRun) -> None:
    """Write `run` to `path` as JSON."""
    values = {"run_id": run.run_id, "identity": run.identity, "plan": run.settings}
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(values | {"is_adaptive": run.is_adaptive}))


def load_pending_run(path: Path) -> PendingRun | None:
    """Return the record of any format at `path`, or None if it is missing or unreadable."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        values = json.loads(path.read_text())
        if "run_id" in values:
            return PendingRun(
                values["run_id"], values["identity"], values["plan"], values["is_adaptive"]
            )
        identity = format_v1.convert_identity(values["identity"])
        return PendingRun(generate_id(), identity, values["plan"], False)
    return None
