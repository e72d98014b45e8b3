import pytest

from poremark.planning.jobs import Basecaller, Sample, Training
from poremark.planning.problems import Origin, Problems
from poremark.planning.rows import SampleRow
from poremark.planning.settling import plan_settling
from poremark.planning.training_safety import decide

FIRST = Basecaller.model_construct()


def planned(role="test", signal=True, first=FIRST, **cells):
    sample, problems = Sample.model_construct(name="a", role=role, source="pod5" if signal else None), Problems([])
    settling = plan_settling(SampleRow(sample="a", **cells), Origin("/"), sample, not signal, first, problems)
    return settling, problems


@pytest.mark.parametrize(
    ("sample", "first", "last"),
    [
        ({"reference": "r.fa"}, None, True),
        ({"reference": "r.fa", "role": "both"}, "basecaller", True),
        ({"reference": "r.fa", "truth": "Relative"}, "basecaller", True),
        ({"role": "train"}, "basecaller", False),
        ({"reference": "r.fa", "signal": False}, "calls", False),
        ({"hifi": "h.bam", "role": "both"}, None, False),
    ],
)
def test_a_truth_is_settled_before_anything_depends_on_it(sample, first, last):
    settling, problems = planned(**sample)
    assert (settling.first, settling.last, problems.messages) == (first, last, [])


@pytest.mark.parametrize(
    ("sample", "cause"),
    [({"truth": "own"}, "there is none"), ({"mask": "m.bed"}, "needs the reference"), ({"first": None}, "simplex")],
)
def test_what_needs_a_reference_is_refused_without_one(sample, cause):
    (message,) = planned(**sample)[1].messages
    assert cause in message


def test_samples_with_truths_of_their_own_are_each_compared_with_the_tested_genome():
    kinds = {"a": "trusted", "b": "trusted", "c": "relative"}
    samples = [{"id": name, "name": name, "role": "both", "truth": "given"} for name in kinds]
    counts = {"train_reads": 9, "validation_reads": 1, "untested_models": {}}
    selections = {name: counts | {"reference": {"truth": kind}} for name, kind in kinds.items()}
    jobs = decide(Training(parent=None, samples=samples, groups={"all": list(kinds)}), selections)
    assert sorted(jobs.samples.values()) == [["a", "b"], ["c"]]
