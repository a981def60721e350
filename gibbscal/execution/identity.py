"""The data and settings by which a stored run is recognised, and how two runs differ."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gibbscal._utils.hashing import compute_digest
from gibbscal._utils.parallel import map_in_threads
from gibbscal._utils.records import encode_record
from gibbscal._utils.validation import format_names
from gibbscal.data.study import Study
from gibbscal.storage import format_v1

# Stored names of the fields of Study, with their names in messages.
_SCALAR_FIELDS = ("channels", "log2", "statistic", "ratios")
_SPOT_FIELDS = {
    "ids": "ids",
    "control": "control spots",
    "layout": "positions",
    "exclusions": "exclusions",
}
_ARRAY_FIELDS = {
    "foreground": "intensities",
    "background": "background intensities",
    "flagged": "flags",
    "saturated": "saturation flags",
    "pixels": "pixel counts",
    "mean_foreground": "mean intensities",
}
_DIGEST_LENGTH = 16
_MIN_VALUES_FOR_THREADS = 200_000


@dataclass(frozen=True, eq=False)
class RunIdentity:
    """What must be equal for a call to resume a stored run.

    Attributes
    ----------
    settings : mapping
        JSON values by name.
    setting_defaults : mapping
        The values assumed for settings that the stored run lacks. Otherwise, a setting that only
        one of the runs has must be None, False or empty.
    study : Study, optional
        The data.
    study_description : mapping
        The result of `describe_study` for it, which the fits of one study share.
    covariate_names : sequence of str
        The covariates that affect the draws.
    """

    settings: Mapping[str, Any] = field(default_factory=dict)
    setting_defaults: Mapping[str, Any] = field(default_factory=dict)
    study: Study | None = None
    study_description: Mapping[str, Any] = field(default_factory=dict)
    covariate_names: Sequence[str] = ()

    @cached_property
    def record(self) -> dict[str, Any]:
        """The JSON values that are stored: the settings, and a digest of each part of the data."""
        covariates = {} if self.study is None else self.study.covariates
        used = {name: cells for name, cells in covariates.items() if name in self.covariate_names}
        data = {**self.study_description, "covariates": used}
        return dict(json.loads(json.dumps({"settings": self.settings, "data": data})))

    def find_difference(self, stored: Mapping[str, Any]) -> str | None:
        """Describe the first difference from the `record` of a stored run, if there is one."""
        return next(self._iterate_differences(stored), None)

    def _iterate_differences(self, stored: Mapping[str, Any]) -> Iterator[str]:
        if (digest := stored["data"].get(format_v1.STUDY_DIGEST_KEY)) is not None:
            if self.study is not None and digest != format_v1.compute_study_digest(self.study):
                yield "other data"
        elif self.study is not None:
            for difference in _describe_differences(stored["data"], self.record["data"]):
                yield f"other data: {difference}"
        for name in self.record["settings"] | stored["settings"]:
            value = self.record["settings"].get(name)
            stored_value = stored["settings"].get(name, self.setting_defaults.get(name))
            is_in_both = name in stored["settings"] and name in self.record["settings"]
            if stored_value != value and (is_in_both or stored_value or value):
                yield f"{name} = {json.dumps(stored_value)}, not {json.dumps(value)}"


def describe_study(study: Study, threads: int | None = None) -> dict[str, Any]:
    """Return the labels of `study` and a digest of each array and column, as JSON values."""

    def compute_short_digest(values: Any) -> str:
        return compute_digest(values)[:_DIGEST_LENGTH]

    values = {name: value for name, value in encode_record(study)[1].items() if value is not None}
    threads = threads if study.foreground.size > _MIN_VALUES_FOR_THREADS else 1
    return {
        "arrays": study.arrays,
        "labels": {
            "sample": [" and ".join(samples) for samples in study.samples],
            "replicate": study.replicates,
        },
        "scalars": {name: values.get(name) or None for name in _SCALAR_FIELDS},
        "spots": {
            name: compute_short_digest(values[name]) for name in _SPOT_FIELDS if name in values
        },
        "annotation": {name: compute_short_digest(v) for name, v in study.annotation.items()},
        "values": {
            name: map_in_threads(compute_short_digest, values[name], threads)
            for name in _ARRAY_FIELDS
            if name in values
        },
    }


def _describe_differences(stored: Mapping[str, Any], current: Mapping[str, Any]) -> Iterator[str]:
    def find_changes(group: str) -> Iterator[tuple[str, Any, Any]]:
        for name in stored[group] | current[group]:
            if (old := stored[group].get(name)) != (new := current[group].get(name)):
                yield name, old, new

    def find_changed_arrays(old: list[str] | None, new: list[str] | None) -> list[tuple[str, ...]]:
        rows = zip(arrays, old or [""] * len(arrays), new or [""] * len(arrays), strict=True)
        return [row for row in rows if row[1] != row[2]]

    arrays = current["arrays"]
    if missing := [name for name in arrays if name not in stored["arrays"]]:
        yield f"it lacks the array(s) {format_names(missing)}"
    if extra := [name for name in stored["arrays"] if name not in arrays]:
        yield f"it also has the array(s) {format_names(extra)}"
    if arrays != stored["arrays"]:
        yield "its arrays are in another order"
    for name, old, new in find_changes("scalars"):
        yield f"its {name} is {json.dumps(old or False)}, not {json.dumps(new or False)}"
    for name, old, new in find_changes("labels"):
        for array, old_label, new_label in find_changed_arrays(old, new):
            yield f"its array {array!r} has {name} {old_label!r}, not {new_label!r}"
    for name, old, new in find_changes("covariates"):
        # A covariate that only one of the runs uses is a difference in the settings.
        for array, old_cell, new_cell in find_changed_arrays(old, new) if old and new else ():
            yield f"its array {array!r} has {name} {old_cell!r}, not {new_cell!r}"
    for name, _, _ in find_changes("spots"):
        yield f"its rows have other {_SPOT_FIELDS.get(name, name)}"
    for name, _, _ in find_changes("annotation"):
        yield f"its annotation column {name!r} differs"
    for name, old, new in find_changes("values"):
        names = format_names([row[0] for row in find_changed_arrays(old, new)])
        yield f"the {_ARRAY_FIELDS.get(name, name)} differ in the array(s) {names}"
