"""A request for a run, and the rules by which it continues a stored one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gibbscal.exceptions import StorageError
from gibbscal.execution.identity import RunIdentity
from gibbscal.sampling.state_layout import SamplerInput
from gibbscal.storage.chain_header import RunManifest
from gibbscal.storage.run_directory import RunDirectory


class RunMismatchError(StorageError):
    """A stored run with other data or settings than those requested."""

    @classmethod
    def from_difference(cls, path: Path, difference: str, remedy: str = "") -> RunMismatchError:
        """Return the error for the run at `path`, with an optional first `remedy`."""
        return cls(
            f"{path} holds a run with {difference}. It was not changed. {remedy}Pass --overwrite "
            "(in Python, overwrite=True) to replace it, or write to another directory."
        )


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """A run to start, resume or extend.

    Attributes
    ----------
    build_sampler_input : callable
        Called only if the run is new.
    requested_settings, default_settings : mapping
        The fields of SamplingConfig that the caller passed, and the model's defaults for others.
    run_directory : RunDirectory, optional
        Where the run is stored. By default it stays in memory.
    identity : RunIdentity
        What a stored run must match.
    overwrite : bool
        Whether a stored run that differs or is damaged is replaced, rather than refused.
    may_shorten : bool
        Whether fewer requested draws than are stored end an unfinished run early.
    is_extension : bool
        Whether the requested draws come from a result, not from the caller.
    """

    build_sampler_input: Callable[[], SamplerInput]
    requested_settings: Mapping[str, Any]
    default_settings: Mapping[str, Any] = field(default_factory=dict)
    run_directory: RunDirectory | None = None
    identity: RunIdentity = field(default_factory=RunIdentity)
    overwrite: bool = False
    may_shorten: bool = True
    is_extension: bool = False

    @property
    def allows_adaptation(self) -> bool:
        """Whether the caller has left the number of draws to the model."""
        return self.is_extension or "draws" not in self.requested_settings

    def check_stored_run(self, stored: RunManifest, path: Path) -> None:
        """Raise RunMismatchError unless this request continues the run `stored` at `path`."""
        if difference := self.identity.find_difference(stored.identity):
            raise RunMismatchError.from_difference(path, difference)
        config = replace(stored.plan, **self.requested_settings)
        for name, value in vars(stored.plan).items():
            if name not in ("draws", "stride") and getattr(config, name) != value:
                difference = f"{name} = {value}, not {getattr(config, name)}"
                remedy = f"Omit {name} to continue it. "
                raise RunMismatchError.from_difference(path, difference, remedy)
        if self.overwrite and self.may_shorten and config.draws < stored.plan.draws:
            raise RunMismatchError.from_difference(path, f"draws = {stored.plan.draws}")

    def resolve_manifest(self, stored: RunManifest, max_sweeps: int | None) -> RunManifest:
        """Return `stored` with the requested draws, but never fewer than a chain has started.

        `max_sweeps` is the progress of the furthest chain, or None if it is unknown.
        """
        config = stored.plan
        draws = self.requested_settings.get("draws", config.draws)
        if draws < config.draws and self.may_shorten and max_sweeps is not None:
            started_draws = config.count_draws(max_sweeps + config.thin - 1)
            draws = min(max(draws, started_draws, 4 * config.stride), config.draws)
        else:
            draws = max(draws, config.draws)
        if draws == config.draws:
            return replace(stored, identity=self.identity.record)
        return replace(
            stored,
            plan=replace(config, draws=draws),
            identity=self.identity.record,
            is_adaptive=stored.is_adaptive and self.allows_adaptation,
        )
