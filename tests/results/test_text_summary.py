from dataclasses import replace

import numpy as np

import gibbscal


def test_format_summary_proteins_names_runs_and_one_sided_proteins():
    rng = np.random.default_rng(0)
    values = rng.uniform(20, 28, 300) + rng.normal(0, 0.2, (6, 300))
    values[:3, 7] = np.nan
    names = {"name": [f"PROT{index}" for index in range(300)]}
    study = gibbscal.Study.from_single_channel(values, list("aaabbb"), log2=True, annotation=names)
    model = gibbscal.Mixture(preprocessing=gibbscal.Preprocessing(normalise="none"))
    text = repr(model.fit(replace(study, feature_kind="protein"), "b", "a", seed=1, draws=100))
    assert "Seen only in b, so with no ratio (1): PROT7." in text
    assert "Left out: nothing else." in text
    assert "The runs were not normalised" in text
    assert "array" not in text.replace("array1", "").partition("Terms fitted")[2]
