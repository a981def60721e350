import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gibbscal.exceptions import InputError
from gibbscal.io import read
from gibbscal.simulation import simulate, write_example_file


@pytest.fixture(scope="module")
def simulation():
    return simulate()


@pytest.fixture(scope="module")
def ratios(simulation):
    """The truth, m and a of the complete spots, with the background subtracted."""
    study = simulation.study
    cy3, cy5 = np.log2(study.foreground - study.background).transpose(1, 0, 2)
    keep = ~(np.isnan(cy3) | study.flagged).any(axis=0)
    return simulation.truth[keep], (cy5 - cy3)[:, keep], (cy5 + cy3)[:, keep] / 2


def test_simulate_default_has_paper_shape(simulation):
    study = simulation.study
    assert study.foreground.shape == (5, 2, 2887)
    assert not study.log2
    assert study.samples == (*[("resting", "resting")] * 3, ("resting", "LPS"), ("LPS", "resting"))
    assert np.count_nonzero(simulation.truth) == 144


def test_simulate_dye_swap_estimates_truth(ratios):
    truth, m, _ = ratios
    estimate = (m[3] - m[4]) / 2
    assert np.polyfit(truth, estimate, 1)[0] == pytest.approx(1, abs=0.05)
    assert np.std(estimate - truth) < 0.2
    assert abs(np.corrcoef(truth, m[:3].mean(axis=0))[0, 1]) < 0.08


def test_simulate_default_has_missing_flagged_and_saturated_spots(simulation):
    study = simulation.study
    for spots in (np.isnan(study.foreground), study.flagged, study.foreground == 65535):
        assert 0.001 < spots.mean() < 0.01


def test_simulate_dye_bias_depends_on_intensity_and_gene(ratios):
    _, m, a = ratios
    level = a.mean(axis=0)
    is_low, is_high = level < 9, level > 11.5
    assert m[:3, is_high].mean() - m[:3, is_low].mean() > 0.1
    assert np.corrcoef(m[0, is_high], m[1, is_high])[0, 1] > 0.1


def test_simulate_low_intensity_has_higher_variance(ratios):
    _, m, a = ratios
    sd = (m[:3] - m[:3].mean(axis=1, keepdims=True)).std(axis=0)
    level = a.mean(axis=0)
    assert np.median(sd[level < 9]) > 1.3 * np.median(sd[level > 11.5])


def test_simulate_same_seed_gives_same_study():
    first, again, other = (simulate(20, seed).study.foreground for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other, equal_nan=True)


def test_write_table_reads_back_as_same_study(simulation, tmp_path):
    directory = tmp_path / "new" / "study"
    simulation.write(directory)
    study = read(directory / "targets.tsv", directory / "table.tsv")
    for name in ("ids", "arrays", "channels", "samples", "foreground", "background", "flagged"):
        assert_array_equal(getattr(study, name), getattr(simulation.study, name))
    assert_array_equal(study.annotation["name"], simulation.study.annotation["name"])
    header, *rows = (
        line.split("\t") for line in (directory / "truth.tsv").read_text().splitlines()
    )
    assert header == ["id", "log2_ratio", "changed"]
    assert [(spot, float(ratio), changed == "TRUE") for spot, ratio, changed in rows] == [
        (spot, ratio, ratio != 0) for spot, ratio in zip(study.ids, simulation.truth, strict=True)
    ]


@pytest.mark.parametrize(
    "options", [{"genes": 19}, {"genes": 10**9}, {"genes": 50.5}, {"seed": -1}]
)
def test_simulate_invalid_argument_raises(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        simulate(**options)


def test_write_directory_is_file_raises(simulation, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="is a file, not a directory"):
        simulation.write(tmp_path / "taken")


def test_write_scanner_files_read_back_as_same_study(tmp_path):
    simulation = simulate(400, seed=2)
    simulation.write(tmp_path, scanner_files=True)
    study = read(tmp_path / "targets.tsv")
    assert study.annotation["probe"].tolist() == simulation.study.ids.tolist()
    for name in ("foreground", "background", "flagged"):
        np.testing.assert_array_equal(getattr(study, name), getattr(simulation.study, name))


def test_write_foreign_file_raises_and_writes_nothing(tmp_path):
    (tmp_path / "targets.tsv").write_text("my own sheet")
    with pytest.raises(InputError, match="did not write it"):
        simulate(20).write(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["targets.tsv"]


@pytest.mark.parametrize(
    ("format_name", "arrays"), [("geo", ("GSM1", "GSM4")), ("maxquant", ("resting_1", "LPS_1"))]
)
def test_write_example_file_values_estimate_truth(format_name, arrays, tmp_path):
    path = write_example_file(tmp_path, format_name, 400, 1)
    (tmp_path / "sheet").write_text("Array,Sample\n{},a\n{},b\n".format(*arrays))
    study = read(tmp_path / "sheet", path, log2=format_name == "geo")
    control, treatment = study.foreground[:, 0] if study.log2 else np.log2(study.foreground[:, 0])
    truth = np.loadtxt(tmp_path / "truth.tsv", skiprows=1, usecols=1)
    assert np.nanstd(treatment - control - truth) < 0.3 < np.nanstd(treatment - control)
