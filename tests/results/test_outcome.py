"""The write methods of the Python API."""

import os

import pytest

import gibbscal

SHORT_RUN = {"warmup": 50, "draws": 50}


@pytest.fixture(scope="module")
def study():
    return gibbscal.simulate(200).study


@pytest.fixture(scope="module")
def result(study):
    return gibbscal.Tseng().fit(study, "LPS", "resting", seed=1, **SHORT_RUN)


@pytest.mark.parametrize("name", ["genes.tsv", "run.json"])
def test_write_users_file_raises_and_writes_nothing(result, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(gibbscal.InputError, match=name):
        result.write(tmp_path, overwrite=True)
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "mine"


def test_report_users_file_raises(result, tmp_path):
    (tmp_path / "page.html").write_text("mine")
    with pytest.raises(gibbscal.InputError, match="did not write"):
        result.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text() == "mine"


def test_write_beside_other_chains_needs_overwrite(study, result, tmp_path):
    store = tmp_path / "chains.h5"
    gibbscal.Tseng().fit(study, "LPS", "resting", seed=2, store=store, **SHORT_RUN).write(tmp_path)
    with pytest.raises(gibbscal.InputError, match="another fit"):
        result.write(tmp_path)
    assert gibbscal.open_run(tmp_path).record()["seed"] == 2
    result.write(tmp_path, overwrite=True)
    assert not store.exists()


def test_write_outputs_without_manifest_replaces_them(result, tmp_path):
    result.write(tmp_path)
    (tmp_path / ".gibbscal-outputs").unlink()
    result.with_rule(interval=0.5).write(tmp_path)
    assert '"interval": 0.5' in (tmp_path / "run.json").read_text()
