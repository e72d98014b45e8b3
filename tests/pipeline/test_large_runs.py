import random
import uuid

import pytest

from helpers import random_dna, run, summary, table, with_errors, write_fasta


@pytest.mark.slow
def test_a_run_beyond_its_budget_is_estimated_and_then_drawn(pipeline, tmp_path):
    """A barcode with a ninth of its run, and the calls of a genome that the budget would cover only thinly."""
    for name, barcode, depth in (("common", 1, 90), ("rare", 2, 12)):
        options = "--genome-length", 6000, "--depth", depth, "--read-length", 2000, "--barcode", barcode
        run("poremark-simulate", "-o", tmp_path / "run" / name, *options, "--seed", barcode)
    rng = random.Random(1)
    genome = random_dna(rng, 30_000)
    reads = {str(uuid.UUID(int=rng.getrandbits(128))): genome[rng.randrange(29_600) :][:400] for _ in range(1000)}
    write_fasta(tmp_path / "plant.fa", {"chr": genome})
    write_fasta(tmp_path / "plant_calls.fa", {name: with_errors(rng, read, 0.03) for name, read in reads.items()})
    (tmp_path / "samples.csv").write_text(
        "sample,reference,signal,barcode,kit\nrare,run/rare/genome.fasta,run,2,SQK-NBD114-24\nplant,plant.fa,,,\n"
    )
    (tmp_path / "calls.csv").write_text("sample,name,reads\nplant,old,plant_calls.fa\n")
    arguments = "--input", "samples.csv", "--calls", "calls.csv", "--models", "starter", "--max_bases", "40k"
    arguments += "--depth_replicates", 0

    estimated = pipeline(tmp_path, *arguments, "--estimate")
    assert "CPU hours" in estimated.log and "40 kb" in estimated.log and not estimated.results.exists()

    done = pipeline(tmp_path, *arguments, "-resume")
    assert "CPU hours" in done.log
    truth = {row["read_id"] for row in table(tmp_path / "run/rare/truth.tsv")}
    scored = table(done.results / "reads/rare/starter/reads.tsv")
    assert {row["read_id"] for row in scored} <= truth
    assert 34_000 < sum(int(row["length"]) for row in scored) < 48_000
    assert summary(done.results / "selection/rare")["drawn"]["reads"] == len(scored)
    # Only that barcode's drawn reads were called whole, and the calls of the ends are not published.
    assert summary(done.results / "reads/rare/starter")["speed"]["reads"] == len(scored)
    assert len(list(done.results.glob("calls/*/starter/*.bam"))) == 1

    drawn = summary(done.results / "selection/plant")["drawn"]
    assert (drawn["reads_available"], drawn["method"]) == (1000, "random") and 98 <= drawn["reads"] <= 102
    assert int(done.rows["plant", "old"]["reads"]) == drawn["reads"]
    consensus = table(done.results / "consensus/plant/old/consensus_errors/windows.tsv")
    assert sum(int(row["scored_bases"]) for row in consensus) > 0.8 * drawn["region_bases"] > 1000
