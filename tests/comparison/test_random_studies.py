"""A small draw of the studies that `benchmarks/verdicts.py` runs by the hundred."""

from dataclasses import replace

from studies import CLEAR, EQUAL, draw_plan, run_study


def test_the_planted_verdicts_are_given(tmp_path):
    told_apart = 0
    for plan in map(draw_plan, range(2000, 2009)):
        (folder := tmp_path / str(plan.seed)).mkdir()
        verdict = run_study(replace(plan, bases=min(plan.bases, 1_500_000)), folder)
        chosen = [verdict.errors_of_choice(topic) for topic in ("Reads", "Assemblies")]
        assert set(chosen) <= {None, 1} and (chosen[0] or plan.kind != CLEAR), verdict
        told_apart += chosen.count(1) * (plan.kind == EQUAL)
    # Each of the six verdicts on equal basecallers may be wrong one time in twenty.
    assert told_apart <= 1
