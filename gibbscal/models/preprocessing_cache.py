"""The preprocessing of one study, computed once for all models and contrasts."""

import copy
import os
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import Any

from gibbscal._utils.cautions import Caution
from gibbscal._utils.typing import File
from gibbscal.calibration.calibration import Calibration, calibrate, open_calibration
from gibbscal.data.study import Study
from gibbscal.exceptions import InputError
from gibbscal.preprocess import (
    NormalisedData,
    Preprocessing,
    filter_intensities,
    normalise_intensities,
)
from gibbscal.quality import screen_study


class PreprocessingCache:
    """A study joined with its calibration, and the values derived from it.

    Attributes
    ----------
    study : Study
        The study with the calibration's arrays.
    settings : Preprocessing
        The requested settings, or else the calibration's, or else the defaults.
    threads : int or None
        The number of threads for preprocessing.
    """

    def __init__(
        self,
        study: Study,
        calibration: Calibration | File | None,
        preprocessing: Preprocessing | None,
        threads: int | None,
    ) -> None:
        if not isinstance(study, Study):
            raise InputError("study must be a Study, from gibbscal.read or a Study.from_ method.")
        if not isinstance(preprocessing, Preprocessing | None):
            raise InputError(f"preprocessing must be a Preprocessing, not {preprocessing!r:.80}.")
        calibration = resolve_calibration(calibration)
        self.threads, self._external_calibration = threads, calibration
        if calibration is None:
            self.study, self.settings = study, preprocessing or Preprocessing()
        else:
            self.study, self.settings = calibration.join_to_study(study), calibration.preprocessing
            check_same_preprocessing(calibration, preprocessing or self.settings)
        self._values: dict[Hashable, Any] = {}

    @cached_property
    def calibration(self) -> Calibration:
        """The calibration that was passed, or else that of the study's self-self arrays."""
        return self._external_calibration or calibrate(self.study, self.settings)

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value cached under `key`, calling `compute` if there is none."""
        if key not in self._values:
            self._values[key] = compute()
        value: T = self._values[key]
        return value

    def screen_arrays(
        self, groups: tuple[Sequence[str], ...], trust_targets: bool
    ) -> tuple[PreprocessingCache, tuple[Caution, ...]]:
        """Run the quality checks, and return their cautions and a cache without failed arrays."""

        def run_checks() -> tuple[PreprocessingCache | None, tuple[Caution, ...]]:
            study, cautions = screen_study(self.study, groups, trust_targets)
            if study is self.study:
                return None, cautions  # storing `self` would make a reference cycle
            subset = copy.copy(self)
            subset.study, subset._values = study, {}
            return subset, cautions

        subset, cautions = self.get_or_compute(("screened", groups, trust_targets), run_checks)
        return subset or self, cautions

    def get_normalised(self, default_method: str) -> NormalisedData:
        """Return the data normalised by `default_method`, unless `settings` name a method."""

        def normalise_study() -> NormalisedData:
            compute = partial(filter_intensities, self.study, self.settings, self.threads)
            # The filtered values are as large as the study, and only normexp is slow to repeat.
            is_slow = self.settings.background == "normexp"
            filtered = self.get_or_compute("filtered", compute) if is_slow else compute()
            return normalise_intensities(filtered, default_method, self.threads)

        return self.get_or_compute(("normalised", default_method), normalise_study)


def resolve_calibration(calibration: Calibration | File | None) -> Calibration | None:
    """Open `calibration` if it is a path, and check its type otherwise."""
    if isinstance(calibration, str | os.PathLike):
        return open_calibration(calibration)
    if not isinstance(calibration, Calibration | None):
        raise InputError(
            "calibration must be a Calibration, from gibbscal.calibrate, or the path of a "
            f"calibration file, not {type(calibration).__name__}."
        )
    return calibration


def check_same_preprocessing(calibration: Calibration, requested: Preprocessing) -> None:
    """Raise InputError if `calibration` was made with settings other than `requested`."""
    for name, stored_value in vars(calibration.preprocessing).items():
        if (requested_value := getattr(requested, name)) != stored_value:
            raise InputError(
                f"The calibration was made with other preprocessing: its {name} is "
                f"{stored_value!r}, not {requested_value!r}. Use the same settings, or calibrate "
                "again with these."
            )
