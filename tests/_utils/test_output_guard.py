import os

import pytest

from gibbscal import InputError
from gibbscal._utils.output_guard import check_outputs, is_own_output, write_output, write_outputs

# The first lines of files that release 0.1.0 wrote.
RELEASED_OUTPUTS = [
    ("results", "id name log2_ratio sd lower upper p_up called rhat control status\n"),
    ("results", "id log2_ratio lower upper called standard_error statistic p_value status\n"),
    ("results", "id name called_by hierarchical.log2_ratio sam.upper sam.called\n"),
    ("results", "model up down analysed rule\nhierarchical 1"),
    ("results", "model hierarchical tseng tseng-anova hierarchical-loess mixture sam\n"),
    ("convert", "id probe name block row column a.Cy3.fg a.Cy3.bg a.Cy5.fg\n"),
    ("simulate", "id log2_ratio changed\n"),
]


def write_text(path, text, kind="export"):
    with write_output(path, kind) as temporary_path:
        temporary_path.write_text(text)


@pytest.mark.parametrize(("kind", "text"), RELEASED_OUTPUTS)
def test_is_own_output_released_file_matches_only_its_kind(tmp_path, kind, text):
    (path := tmp_path / "file").write_text(text.replace(" ", "\t"))
    kinds = ["results", "convert", "simulate", "export", "calibration"]
    assert [other for other in kinds if is_own_output(path, other)] == [kind]


@pytest.mark.parametrize("text", ["", "id\ta.Cy3.fg\ta.Cy5.fg\n", '{"version": "1"}', "<html>"])
def test_is_own_output_users_file_is_false(tmp_path, text):
    (path := tmp_path / "file").write_text(text)
    assert not any(is_own_output(path, kind) for kind in ("results", "convert", "simulate"))


def test_write_output_replaces_only_an_unedited_file_of_its_kind(tmp_path):
    path = tmp_path / "new directory" / "a b.tsv"
    write_text(path, "first")
    write_text(path, "second")
    with pytest.raises(InputError, match="did not write"):
        write_text(path, "third", kind="convert")
    assert path.read_text() == "second"
    path.write_text("edited")
    with pytest.raises(InputError, match="edited"):
        write_text(path, "third")
    assert path.read_text() == "edited"


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_check_outputs_link_to_input_raises(tmp_path, link):
    write_text(tmp_path / "input", "text")
    link(tmp_path / "input", tmp_path / "output")
    with pytest.raises(InputError, match="is an input"):
        check_outputs([tmp_path / "output"], "export", [None, tmp_path / "input"])


def test_check_outputs_parent_is_a_file_raises(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a directory"):
        check_outputs([tmp_path / "file" / "out" / "genes.tsv"], "results")


def test_write_outputs_failure_replaces_no_file(tmp_path):
    paths = [tmp_path / "a", tmp_path / "b"]
    write_text(paths[0], "old")
    with pytest.raises(KeyError), write_outputs(paths, "export") as temporary_paths:
        temporary_paths[0].write_text("new")
        raise KeyError
    assert sorted(os.listdir(tmp_path)) == [".gibbscal-outputs", "a"]
    assert paths[0].read_text() == "old"


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write any file")
def test_write_output_manifest_of_another_user_starts_a_second(tmp_path):
    write_text(tmp_path / "first", "text")
    (tmp_path / ".gibbscal-outputs").chmod(0o444)
    write_text(tmp_path / "second", "text")
    assert is_own_output(tmp_path / "first", "export")
    assert is_own_output(tmp_path / "second", "export")
