"""How much of each sample a run is expected to draw, test and train on."""

from dataclasses import dataclass

from poremark.planning.draws import Draws, need_of
from poremark.planning.input_sizes import InputSizes
from poremark.planning.jobs import Plan, Sample
from poremark.reads.draw.request import LEAST_SHARE_OF_MIN_LENGTH, REGION_SHARE

# The longest reads of a run have about this many times the mean length.
_LONGEST_OVER_MEAN = 2.5


@dataclass(frozen=True)
class Amount:
    """In bases, but for the reads. `tested` includes the reads of deep regions, and `genome` is what they cover."""

    available_reads: float
    available: float
    drawn_reads: float
    drawn: float
    tested: float
    trained: float
    in_consensus: float
    genome: float


def amount_of(sample: Sample, plan: Plan, sizes: InputSizes, draws: Draws) -> Amount:
    """The barcodes of one run are taken to share it evenly."""
    need, settings = need_of(sample, plan, sizes), plan.settings
    if sample.source:
        barcodes = max(1, *(len(source.barcodes) for source in plan.sources if source.id == sample.source))
        reads, bases = sizes.signal[sample.source].reads / barcodes, sizes.signal[sample.source].bases / barcodes
    else:
        reads, bases, _ = max(sizes.calls_of(sample, plan), key=lambda found: found.bases, default=(0, 0, False))
    at_random = long_enough = min(bases, need.called)
    if sample.source and need.min_length and bases > need.drawn:
        # Reads that may prove too short are drawn as well, but do not count towards the budget.
        size = sizes.signal[sample.source]
        counted, taken = (bases * size.share_from(part * need.min_length) for part in (1, LEAST_SHARE_OF_MIN_LENGTH))
        at_random, long_enough = min(taken * min(1, need.drawn / max(1, counted)), need.longest), counted
    in_regions = REGION_SHARE * need.test if draws.samples[sample.id].regions and bases > 2 * need.test else 0.0
    length = bases / max(1, reads) * (_LONGEST_OVER_MEAN if need.longest < min(bases, need.drawn) else 1)
    length = max(length, need.min_length * (bases > need.drawn))
    share = {"test": 1.0, "both": settings["test_fraction"], "train": 0.0}[sample.role]
    genome = sizes.genomes.get(sample.truth) or min(at_random / 30, 5e6)
    tested = min(share * min(at_random, long_enough), need.test, settings["target_depth"] * share * genome or at_random)
    return Amount(
        available_reads=reads,
        available=bases,
        drawn_reads=(at_random + in_regions) / max(1, length),
        drawn=at_random + in_regions,
        tested=tested + in_regions,
        trained=min((1 - share) * at_random, need.training),
        in_consensus=in_regions or tested,
        genome=in_regions / 40 or min(share * genome, tested / 3),
    )
