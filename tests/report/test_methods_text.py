import gibbscal
from gibbscal.report.methods_text import format_methods, list_references
from tests.report.samples import SHORT_RUN, fit_protein_contrasts


def test_methods_with_changed_settings_state_each_of_them():
    preprocessing = gibbscal.Preprocessing("subtract", 50, span=0.4, filter="none")
    model = gibbscal.HierarchicalLoess(
        preprocessing=preprocessing, plug_ins={"nu": 4}, carry_posterior=True
    )
    study = gibbscal.simulate(60).study
    text = format_methods(
        {"": model.fit(study, "LPS", "resting", thin=2, interval=0.9, **SHORT_RUN)}
    )
    for expected in (
        f"gibbscal {gibbscal.__version__}",
        "5 two-channel arrays, 3 of them self-self",
        "No spots were filtered",
        "background was subtracted; 50 was added",
        "span 0.4",
        "nu = 4",
        "jointly with the calibration",
        "reconstructed from its prose",
        "2 chains of 200 draws after 100 warm-up iterations, keeping one iteration in 2 (seed 1)",
        "central 90% interval",
    ):
        assert expected in text


def test_methods_of_several_contrasts_list_them_and_describe_the_model_once():
    text = format_methods(fit_protein_contrasts())
    assert "12 runs" in text
    assert "3 contrasts (" in text
    assert text.count("Markov chain Monte Carlo") == 1
    assert text.count("moderated t statistic") == 1
    assert [one.split()[0] for one in list_references(text)] == ["Blangiardo", "Storey", "Vehtari"]
