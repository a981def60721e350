from pathlib import Path

import pandas as pd

from tests.cli.helpers import FIT, read_table


def test_calibrate_append_then_fit_equals_fit_of_all_arrays(invoke):
    targets = read_table("targets.tsv")
    for name, rows in {"early": [0, 1], "late": [2], "swap": [3, 4]}.items():
        targets.iloc[rows].to_csv(f"{name}.tsv", sep="\t", index=False)
    options = "--table table.tsv --out base.h5"
    assert "2 self-self" in invoke(f"calibrate early.tsv {options}")
    assert "--append" in invoke(f"calibrate late.tsv {options}", exit_code=2)
    assert "3 self-self" in invoke(f"calibrate late.tsv {options} --append")

    invoke(f"{FIT} --model hierarchical")
    from_file = f"{FIT.replace('targets', 'swap')} --calibration base.h5 --out again"
    assert "other preprocessing" in invoke(f"{from_file} --background normexp", exit_code=2)
    invoke(f"{from_file} --model hierarchical")
    pd.testing.assert_frame_equal(read_table("again/genes.tsv"), read_table("out/genes.tsv"))
    assert "2 self-self" in invoke(f"calibrate early.tsv {options} --replace")


def test_calibrate_ends_with_detectable_change_and_has_a_report(invoke):
    output = invoke("calibrate targets.tsv --table table.tsv --out base.h5")
    assert "one dye-swap pair would detect" in output.splitlines()[-1]
    invoke("report base.h5")
    assert "self-self" in Path("base.html").read_text()
