import pytest

from gibbscal._utils.cautions import Caution
from gibbscal.report.verdict import build_verdict


@pytest.mark.parametrize(
    ("code", "topic", "level"),
    [
        ("noisy-array", "Data", "warning"),
        ("sample-exchange", "Data", "failure"),
        ("no-biological-replication", "Design", "warning"),
        ("not-converged", "Computation", "failure"),
    ],
)
def test_verdict_with_one_warning_grades_only_its_topic(code, topic, level):
    verdict = build_verdict({"": [Caution(code, "message")]})
    levels = {name: verdict.select_topic(name).level for name in ("Data", "Design", "Computation")}
    assert verdict.level == levels.pop(topic) == level
    assert set(levels.values()) == {"pass"}


def test_verdict_of_several_runs_lists_a_shared_warning_once_after_the_failures():
    shared, failure = Caution("noisy-array", "", ("a1",)), Caution("not-converged", "")
    verdict = build_verdict({"first": [shared], "second": [shared, failure]})
    assert [(one.caution, one.scope) for one in verdict.findings] == [
        (failure, ("second",)),
        (shared, ()),
    ]
    assert verdict.flagged_arrays == {"a1"}
