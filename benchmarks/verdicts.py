"""How often the verdict is right, over random studies with a planted truth: `make benchmark-verdicts`."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from studies import CLEAR, EQUAL, Verdict, draw_plan, run_study

from poremark.support.parallel import available_cores, map_processes


def judge(seed: int) -> Verdict:
    with tempfile.TemporaryDirectory() as folder:
        verdict = run_study(draw_plan(seed), Path(folder))
    print(verdict, file=sys.stderr, flush=True)
    return verdict


def covers_truth(verdict: Verdict) -> bool:
    row, errors = verdict.nearest, {caller.name: caller.errors for caller in verdict.plan.callers}
    truth = 1 - errors[row["leader"]] / errors[row["basecaller"]]
    return float(row["fewer_errors_low"] or "-inf") <= truth <= float(row["fewer_errors_high"] or "inf")


def tally(verdicts: Sequence[Verdict]) -> list[tuple[str, list[bool], float, float]]:
    """Each question, its answer in every study that it applies to, and the least and most that its share may be."""
    equal, clear = ([verdict for verdict in verdicts if verdict.plan.kind == kind] for kind in (EQUAL, CLEAR))
    rows = []
    for topic in ("Reads", "Assemblies"):
        worse = [(verdict.errors_of_choice(topic) or 1) > 1 for verdict in verdicts]
        rows.append((f"{topic}: a worse basecaller is recommended", worse, 0.0, 0.01))
        rows.append((f"{topic}: equal basecallers are told apart", [bool(v.choices[topic]) for v in equal], 0.0, 0.05))
    for amount, is_large, least in (("1 Mb or more", True, 0.95), ("less than 1 Mb", False, 0.0)):
        found = [v.errors_of_choice("Reads") == 1 for v in clear if (v.plan.bases_in_common >= 1e6) == is_large]
        rows.append((f"Reads: 20% fewer errors are recommended, with {amount} in common", found, least, 1.0))
    rows.append(("Reads: the interval holds the planted difference", list(map(covers_truth, verdicts)), 0.0, 1.0))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=300)
    parser.add_argument("--threads", type=int, default=available_cores())
    options = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    seeds = range(options.first_seed, options.first_seed + options.studies)
    rows = tally(list(map_processes(judge, seeds, options.threads)))
    print("| Outcome | Studies | Target |\n|---|---|---|")
    for question, answers, least, most in rows:
        target = f"at least {least:.0%}" if least else f"at most {most:.0%}" if most < 1 else ""
        print(f"| {question} | {sum(answers)} of {len(answers)} | {target} |")
    sys.exit(not all(least * len(answers) <= sum(answers) <= most * len(answers) for _, answers, least, most in rows))


if __name__ == "__main__":
    main()
