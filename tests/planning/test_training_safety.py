import pytest

from poremark.planning.jobs import Training
from poremark.planning.training_safety import decide

ROLES = {"a": "both", "b": "train", "c": "train", "d": "test"}
GROUPS = {"first": ["a", "b"], "second": ["c"]}


def decided(parent="hac", lost=(), without_reads=(), seen=()):
    samples = [{"id": name, "name": name.upper(), "role": role, "truth": "shared"} for name, role in ROLES.items()]
    selections = {
        name.upper(): {
            "train_reads": 0 if name in without_reads or role == "test" else 9,
            "validation_reads": 0,
            "untested_models": {"hac": "saw it"} if name in seen else {},
        }
        for name, role in ROLES.items()
        if name not in lost
    }
    return decide(Training(parent=parent, samples=samples, groups=GROUPS), selections)


def test_training_keeps_clear_of_every_tested_sample():
    jobs = decided()
    assert (jobs.tested, jobs.samples, jobs.groups, jobs.refused) == (
        ["a", "d"],
        {"shared": ["a", "b", "c"]},
        GROUPS,
        {},
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"lost": "d"}, "the test data of D is missing"), ({"seen": "ad"}, "no test sample is new to hac")],
)
def test_nothing_is_trained_that_could_not_be_tested_fairly(change, cause):
    jobs = decided(**change)
    assert not jobs.samples and [cause in jobs.refused[group] for group in GROUPS] == [True, True]


@pytest.mark.parametrize("change", [{"seen": "a"}, {"seen": "ad", "parent": None}])
def test_one_new_test_sample_or_a_fresh_start_is_enough(change):
    assert decided(**change).groups == GROUPS


@pytest.mark.parametrize(
    ("change", "groups"),
    [
        ({"lost": "b"}, {"second": ["c"]}),
        ({"without_reads": "c"}, {"first": ["a", "b"]}),
        ({"without_reads": "b"}, {"first": ["a"], "second": ["c"]}),
    ],
)
def test_a_group_with_a_lost_sample_or_no_reads_is_refused_alone(change, groups):
    jobs = decided(**change)
    assert jobs.groups == groups and jobs.refused.keys() == GROUPS.keys() - groups.keys()
