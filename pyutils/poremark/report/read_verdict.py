"""Which basecaller to use for reads, and what the reads say about the sample itself."""

from poremark.comparison.pairs import Pair
from poremark.comparison.reads import BY_ERRORS, ReadComparison
from poremark.comparison.sample import SampleComparison
from poremark.report import cautions, wording
from poremark.report.findings import READS, Finding, among_many, decision
from poremark.report.study import Study
from poremark.report.wording import counted, percent

_MEASURES = {BY_ERRORS: "read accuracy", "median": "median identity", "mean": "mean accuracy"}
_NOTABLE_UNPLACED = 0.05


def read_finding(study: Study, sample: SampleComparison) -> Finding | None:
    reads, ranking = sample.reads, sample.reads.ranking
    if not ranking.order:
        return None
    if not reads.placed_reads:
        finding = Finding(READS, "No read aligns to the reference", ["Check the reference, and the model's chemistry."])
    elif not ranking.pairs:
        finding = _alone(reads, ranking.order[0])
    else:
        finding = decision(READS, ranking)
        finding.sentences = [*compared_reads(reads, ranking.closest), *among_many(ranking)]
    finding.cautions = list(cautions.about_reads(study, sample))
    return finding


def _alone(reads: ReadComparison, name: str) -> Finding:
    level = reads.figures[name].level
    interval = "There is no interval"
    if level.low is not None:
        interval = f"The 95% interval is {percent(level.low)} to {percent(level.high)}"
    sentences = [f"{interval}, from {counted(reads.placed_reads, 'read')}.", "No other basecaller was scored."]
    return Finding(READS, f"{name} has a {_MEASURES[reads.headline]} of {percent(level.value)}", sentences)


def compared_reads(reads: ReadComparison, pair: Pair, noun: str = "read") -> list[str]:
    """By the papers' measure if that ranks the basecallers, and always by errors on the same stretches."""
    sentences = [] if reads.headline == BY_ERRORS or pair.won_on_yield else [_by_paper_measure(reads, pair)]
    if pair.won_on_yield or not pair.bases:
        amounts = wording.listed([wording.bases(bases) for bases in pair.delivered])
        return [*sentences, f"{pair.first} and {pair.second} deliver {amounts}, with too little in common to compare."]
    where = f"the same {wording.bases(pair.bases)} of " if reads.reads.has_stretches else "the same "
    first, second = (wording.accuracy(errors, pair.bases) for errors in pair.errors)
    return [
        *sentences,
        f"On {where}{counted(pair.units, noun)}, {pair.first} makes {wording.errors_and_yield(pair, pair.second)}.",
        f"Its accuracy there is {first}, against {second}.",
    ]


def _by_paper_measure(reads: ReadComparison, pair: Pair) -> str:
    first, second = (percent(reads.figures[name].level.value) for name in (pair.first, pair.second))
    return (
        f"{pair.first} has a {_MEASURES[reads.headline]} of {first} and {pair.second} of {second}; read for read, "
        f"the difference is {wording.points(pair.gain)}."
    )


def sample_finding(sample: SampleComparison) -> Finding | None:
    total, placed = sample.reads.reads.size, sample.reads.placed_reads
    if not placed or total - placed < _NOTABLE_UNPLACED * total:
        return None
    sentences = [
        f"No basecaller places {total - placed:,} of the {counted(total, 'read')} on the reference.",
        "They may be other DNA, such as a host or a control, or sequence that the reference lacks, or unreadable.",
        "They are left out of the comparison.",
    ]
    return Finding("Sample", f"{wording.share(1 - placed / total)} of reads match nothing in the reference", sentences)
