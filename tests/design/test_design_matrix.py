from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import stdtrit

from gibbscal.design import (
    DesignRequest,
    build_designs,
    build_sample_design,
    fit_least_squares,
)
from gibbscal.design.description import NO_DYE_BIAS
from gibbscal.design.units import build_unit_averages
from gibbscal.exceptions import InputError
from tests.design.studies import (
    build_design,
    build_pair_design,
    build_study,
    compute_array_weights,
    get_codes,
)

SPLIT_PLOT = build_study("a b a b a b c d c d c d", Patient="1 1 2 2 3 3 4 4 5 5 6 6")


@pytest.mark.parametrize(
    ("layout", "weights", "has_dye_index", "residual_df"),
    [
        ("C/C C/C C/T T/C", [0, 0, 0.5, -0.5], True, 2),
        ("C/C R/R C/T C/T", [-0.5, -0.5, 0.5, 0.5], True, 2),
        ("R/T R/T R/C R/X R/X", [0.5, 0.5, -1, 0, 0], False, 2),
        ("R/T T/R R/C C/R", [0.5, -0.5, -0.5, 0.5], True, 1),
        ("C/T T/C X/Y X/Y", [0.5, -0.5, 0, 0], True, 1),
        ("T T C X", [0.5, 0.5, -1, 0], False, 1),
    ],
)
def test_build_design_two_groups_gives_known_weights(layout, weights, has_dye_index, residual_df):
    design = build_pair_design(build_study(layout))
    assert_allclose(compute_array_weights(design), weights, atol=1e-12)
    assert np.linalg.matrix_rank(design.matrix) == design.matrix.shape[1]
    assert (design.dye_index is not None, design.residual_df) == (has_dye_index, residual_df)
    assert design.get_identity("T_vs_C") == {}
    assert design.cautions == ()


def test_build_design_assume_no_dye_bias_drops_only_confounded_dye():
    dropped = build_pair_design(build_study("C/T C/T"), assume_no_dye_bias=True)
    assert (dropped.dye_index, get_codes(dropped)) == (None, ["dye-bias-assumed-absent"])
    assert_allclose(compute_array_weights(dropped), [0.5, 0.5])
    kept = build_pair_design(build_study("C/C C/T C/T"), assume_no_dye_bias=True)
    assert (kept.dye_index, kept.cautions) == (1, ())


@pytest.mark.parametrize(
    ("layout", "columns", "formula", "message"),
    [
        ("C/X X/C T/Y Y/T", {}, None, "not connected"),
        ("C/C C/C T/T T/T", {}, None, "not connected"),
        ("C/T C/T", {}, None, "confounded with dye bias.*--assume-no-dye-bias"),
        ("C/R C/R R/T R/T", {}, None, "confounded with dye bias"),
        ("C/T T/C", {}, None, "self-self arrays, a --calibration or replicates"),
        ("T C", {}, None, "Add replicates"),
        ("T T C C", {"Batch": "1 1 2 2"}, None, 'Batch is confounded with T over C.*"-Batch"'),
        ("T T C C", {"Donor": "a a b b"}, None, "Donor is confounded"),
        ("T T C C", {"Lab": "a a b b"}, "Lab", "Lab is confounded"),
        ("T T C C", {"Age": "1 1 2 2"}, "Age", "Age is confounded"),
        ("C/T C/T T/C T/C", {"Batch": "1 1 2 2"}, None, "no level of it has a dye swap"),
        ("T T C", {"Age": "1 2 4"}, "Age", "fewer covariates"),
        ("T T C C", {"Pair": "1 2 1 _"}, None, "Pair of 'array4' is empty.*--covariates none"),
    ],
)
def test_build_design_inestimable_contrast_raises(layout, columns, formula, message):
    with pytest.raises(InputError, match=message):
        build_pair_design(build_study(layout, **columns), covariates=formula)


@pytest.mark.parametrize(
    "header", ["Patient", "subject", "DONOR", "Pair", "Batch", "Block", "Patient_ID"]
)
def test_build_design_default_column_is_block_if_crossed_and_unit_if_nested(header):
    crossed = build_pair_design(build_study("C T C T C T", **{header: "1 1 p P 3 3"}))
    assert (crossed.matrix.shape, crossed.residual_df) == ((6, 4), 2)
    assert f"sample + {header} (3 blocks)" in crossed.description
    nested = build_pair_design(build_study("C C C T T T", **{header: "1 1 2 3 4 4"}))
    assert_array_equal(nested.unit_indices, [0, 0, 1, 2, 3, 3])
    assert (nested.matrix.shape, nested.residual_df, nested.has_biological_units) == (
        (6, 2),
        2,
        True,
    )


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (None, {"Patient", "Batch"}),
        ("Age", {"Patient", "Batch", "Age"}),
        ("-Batch", {"Patient"}),
        ("Age - Patient", {"Batch", "Age"}),
        ("none", set()),
        ("1", set()),
    ],
)
def test_build_design_formula_keeps_default_columns_unless_removed(formula, expected):
    columns = {"Patient": "1 1 2 2 3 3 4 4", "Batch": "1 2 2 1 1 1 2 2", "Age": "1 5 2 3 8 1 4 4"}
    design = build_pair_design(
        build_study("C T " * 4, Donor="_ " * 8, **columns), covariates=formula
    )
    assert set(design.covariate_names) == expected


def test_get_identity_changed_covariate_cell_differs():
    first, second = (
        build_pair_design(build_study("C T C T C T", Patient=cells)).get_identity("T_vs_C")
        for cells in ("1 1 2 2 3 3", "1 2 2 1 3 3")
    )
    assert first != second


def test_build_design_description_states_samples_terms_and_df():
    study = build_study("R/C T/R C/R R/T R/C R/T", Patient="1 1 2 2 3 3")
    assert build_pair_design(study).description.splitlines() == [
        "Design: 6 arrays of 3 samples.",
        "  R (6, the common reference): array1, array2, array3, array4, array5, array6",
        "  C (3): array1, array3, array5",
        "  T (3): array2, array4, array6",
        "Terms fitted: sample + dye bias + Patient (3 blocks).",
        "Residual degrees of freedom: 1.",
    ]


def test_build_design_batch_in_dye_swaps_is_a_dye_bias_for_each_level():
    design = build_pair_design(build_study("C/T C/T T/C C/T T/C T/C", Batch="1 1 1 2 2 2"))
    values = np.array([1, 1, -1, 1, -1, -1]) * 2.0 + np.repeat([0.5, 1.5], 3)
    rows = np.vstack([design.contrasts["T_vs_C"], np.eye(3)[design.dye_index]])
    fit = fit_least_squares(design.matrix, values[:, None], rows)
    assert_allclose([*fit.estimate[:, 0], fit.rss[0]], [2, 1, 0])


def test_build_design_numeric_covariate_in_dye_swaps_is_removed_from_sample_and_dye():
    study = build_study("C/T T/C " * 4, Age="3 1 4 1 5 9 2 7")
    age, signs = np.array([3, 1, 4, 1, 5, 9, 2, 7]) - 4, np.tile([1, -1], 4)
    weights = compute_array_weights(build_pair_design(study, covariates="Age"))
    assert_allclose(weights @ (signs * (2 + 0.3 * age) + 0.5 - 0.2 * age), 2)


def test_build_design_per_channel_columns_describe_each_sample():
    columns = {"RIN.Cy3": "9 9 9 8 5 3", "RIN.Cy5": "8 5 3 9 9 9"}
    study = build_study("C/T C/T C/T T/C T/C T/C", **columns)
    designs = build_designs(study, DesignRequest("T", "C", {"quality": "RIN"}))
    values = 0.7 + np.repeat([1, -1], 3) * (2 + 0.25 * np.tile([-1, -4, -6], 2))
    assert_allclose(compute_array_weights(designs["quality"]) @ values, 0.25)
    assert designs["T_vs_C"].covariate_names == ()


@pytest.mark.parametrize(
    "layout", ["a a b b c c", "a b c d e f", "a a a a a a", "R/a R/a R/b R/b R/c R/c"]
)
def test_build_design_slope_determined_by_sample_replaces_sample_effects(layout):
    design = build_design(
        build_study(layout, Dose="0 0 1 1 5 5"), DesignRequest(contrasts={"slope": "Dose"})
    )
    assert_allclose(compute_array_weights(design), np.repeat([-2, -1, 3], 2) / 28)
    assert design.residual_df == 4


def test_build_design_weights_not_summing_to_zero_need_ratios():
    request = DesignRequest(contrasts={"level": "T"})
    with pytest.raises(InputError, match="sum to 1"):
        build_design(build_study("T T C C"), request)
    design = build_design(replace(build_study("T T C C"), ratios=True), request)
    assert_allclose(compute_array_weights(design), [0.5, 0.5, 0, 0])


def test_build_designs_split_plot_blocks_only_contrasts_within_patients():
    contrasts = {"within": "b - a", "interaction": "(d - c) - (b - a)", "between": "c - a"}
    designs = build_designs(SPLIT_PLOT, DesignRequest(contrasts=contrasts))
    assert designs["within"] is designs["interaction"]
    assert "Patient (6 blocks)" in designs["within"].description
    assert_allclose(compute_array_weights(designs["between"])[::2], np.repeat([-1, 1], 3) / 3)
    assert designs["between"].residual_df == 4  # 6 patients in 2 groups


def test_build_design_any_change_in_split_plot_tests_within_patients():
    design = build_design(SPLIT_PLOT, DesignRequest(any_change=True))
    assert_allclose(compute_array_weights(design), np.kron(np.eye(2), [-1, 1] * 3) / 3, atol=1e-12)
    assert str(design.definitions["any-change"]).endswith("within each Patient")


def test_build_design_average_of_repeated_measures_must_be_pooled():
    with pytest.raises(InputError, match=r"several samples of one level.*--treatment"):
        build_design(SPLIT_PLOT, DesignRequest(contrasts={"main": "(c + d)/2 - (a + b)/2"}))
    assert build_design(SPLIT_PLOT, DesignRequest("c,d", "a,b")).residual_df == 4


def test_build_sample_design_lone_swap_accepts_zero_df():
    design = build_sample_design(build_study("C/T T/C", Batch="1 2"))
    assert (design.contrasts, design.residual_df, design.matrix.shape) == ({}, 0, (2, 2))


@pytest.mark.parametrize(
    ("layout", "replicates", "sides", "codes"),
    [
        ("C/C C/C C/T T/C C/T", "__aaa", "T C", ["no-biological-replication"]),
        ("T T C C C", "aa___", "T C", ["unreplicated-sample"]),
        ("a a b b C C", None, "a,b C", ["unreplicated-sample"]),
        ("a b C C", None, "a,b C", []),
        ("a/c d/a c/b b/d", None, "a,b c,d", ["shared-samples"]),
    ],
)
def test_build_design_limited_replication_gives_caution(layout, replicates, sides, codes):
    design = build_design(build_study(layout, replicates), DesignRequest(*sides.split()))
    assert get_codes(design) == codes


@pytest.mark.parametrize(
    ("layout", "columns", "sides", "individuals"),
    [
        ("C/T T/C C/T T/C C/T T/C C/C", {"replicates": "aabbcc_"}, "T C", "aabbcc_"),
        ("C/T T/C C/T T/C T/C C/T T/C", {"Patient": "a a b b b c c"}, "T C", "aabbbcc"),
        ("R/T T/R R/T T/R R/C C/R R/C C/R", {"Donor": "a a b b c c d d"}, "T C", "aabbccdd"),
        ("R/a a/R R/b b/R R/c c/R R/d d/R R/e e/R", {}, "a,b c,d", "aabbccddee"),
        ("T T C C T T C C T T C C", {"Subject": "a a a a b b b b c c c c"}, "T C", "aaaabbbbcccc"),
        ("a a b b c c d d e e f f", {"Batch": "1 2 " * 6}, "a,b,c d,e,f", "aabbccddeeff"),
    ],
)
def test_build_design_units_calibrate_t_under_biological_variation(
    layout, columns, sides, individuals
):
    rng, gene_count = np.random.default_rng(1), 40_000
    study = build_study(layout, **columns)
    design = build_design(study, DesignRequest(*sides.split()))
    values = rng.normal(size=(len(individuals), gene_count))
    values += rng.normal(0, 3, gene_count) * (len(study.channels) == 2)
    levels = {}
    for row, samples, individual in zip(values, study.samples, individuals, strict=True):
        for sign, sample in zip((1, -1), reversed(samples), strict=False):
            level = levels.setdefault((sample, individual), rng.normal(0, 3, gene_count))
            row += sign * level * (sample != "R")
    averages = build_unit_averages(design.unit_indices, design.orientations)
    matrix = (averages @ design.matrix).round(12)
    fit = fit_least_squares(matrix, averages @ values, *design.contrasts.values())
    assert_array_equal(fit.df, design.residual_df)
    t = fit.estimate / np.sqrt(fit.unscaled_variance * fit.rss / fit.df)
    false_share = np.mean(np.abs(t) > stdtrit(design.residual_df, 0.975))
    assert false_share == pytest.approx(0.05, abs=4 * np.sqrt(0.05 * 0.95 / gene_count))


def test_build_design_unit_across_batches_has_one_oriented_row():
    study = build_study(
        "R/T T/R R/T R/C C/R R/C R/C R/T R/T", "aabccdefg", Batch="1 2 2 1 1 2 1 1 2"
    )
    design = build_pair_design(study)
    rows = np.delete(design.matrix, design.dye_index, axis=1) * design.orientations[:, None]
    assert_allclose(rows[[0, 3]], rows[[1, 4]])
    assert_array_equal(design.matrix[:, design.dye_index], 1)


def draw_study_and_request(rng):
    """A random sheet with random columns, and a random request."""
    count = rng.integers(3, 13)

    def draw_cells(levels):
        return " ".join(rng.choice(list(levels), count))

    samples = draw_cells("abcd"[: rng.integers(2, 5)]).split()
    partners = [None, "R" * count, "a" * count, draw_cells("abc").split()][rng.integers(4)]
    if partners:
        pairs = zip(partners, samples, strict=True)
        samples = ["/".join(pair[:: rng.choice([1, 1, -1])]) for pair in pairs]
    columns = {"Age": draw_cells("12579"), "Lab": draw_cells("xy")}
    for header, levels in {"Patient": "1234", "Batch": "12", "replicates": "12_"}.items():
        if rng.random() < 0.4:
            columns[header] = draw_cells(levels)
    if "replicates" in columns:
        columns["replicates"] = columns["replicates"].split()
    options = [
        {"treatment": "b", "control": "a"},
        {"treatment": "b,c", "control": "a"},
        {"contrasts": {"mean": "(b + c)/2 - a"}},
        {"contrasts": {"slope": "Age"}},
        {"all_pairs": True},
        {"any_change": True},
    ][rng.integers(6)]
    formula = [None, None, "Age", "Lab"][rng.integers(4)]
    request = DesignRequest(**options, covariates=formula, assume_no_dye_bias=rng.random() < 0.3)
    return build_study(" ".join(samples), **columns), request


def test_build_designs_random_sheets_keep_invariants_or_raise_input_error():
    rng, design_count = np.random.default_rng(0), 0
    for _ in range(300):
        study, request = draw_study_and_request(rng)
        try:
            designs = build_designs(study, request)
        except InputError:
            continue
        for name, design in designs.items():
            design_count += 1
            matrix, rows = design.matrix, design.contrasts[name]
            assert np.linalg.matrix_rank(matrix) == matrix.shape[1]
            assert np.linalg.matrix_rank(rows) == len(rows)
            if design.has_biological_units:
                matrix = build_unit_averages(design.unit_indices, design.orientations) @ matrix
            assert design.residual_df == len(matrix) - np.linalg.matrix_rank(matrix, 1e-9) > 0
            contrast = design.definitions[name]
            if not contrast.expression:
                # Each side has one effect, every other sample its own, and the dye may add a bias.
                effects = {sample: ord(sample) / 7 for row in study.samples for sample in row}
                effects |= dict.fromkeys(contrast.treatment, 5) | dict.fromkeys(contrast.control, 2)
                values = np.array([[effects[sample] for sample in row] for row in study.samples])
                if len(study.channels) == 2:
                    values = np.diff(values) + 0.3 * (NO_DYE_BIAS not in design.cautions)
                assert_allclose(compute_array_weights(design, name) @ values, 3)
    assert design_count > 100
