import numpy as np
from planted import Caller, Habit, any_bases, letters, molecules_of, write_calls

from helpers import read_fasta, revcomp, summary


def test_calls_alone_give_a_truth_and_both_verdicts(pipeline, tmp_path):
    random = np.random.default_rng(0)
    genome = any_bases(random, 8_000)
    callers = [Caller("hac", 0.03, [Habit(site, 1, 0.5) for site in range(100, 8_000, 300)]), Caller("sup", 0.02)]
    (tmp_path / "calls").mkdir()
    write_calls(random, tmp_path / "calls", genome, molecules_of(random, len(genome), 30, 2_000), callers)

    run = pipeline(tmp_path, "--reads", "calls/*.fasta", "--depth_replicates", 0)

    (truth,) = (bases.upper() for bases in read_fasta(run.results / "truth/sample/truth.fasta").values())
    assert len(truth) == len(genome) and (truth in letters(genome) * 2 or revcomp(truth) in letters(genome) * 2)
    assert not (run.results / "truth/sample/reference").exists()
    choices = {finding["topic"]: finding["choice"] for finding in summary(run.results)["verdict"]["samples"]["sample"]}
    assert choices["Reads"] == choices["Assemblies"] == "sup"
    assert run.rows["sample", "sup"]["consensus_small_q_score"] == ""
