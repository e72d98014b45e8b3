"""Every comparison of one sample's basecallers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from poremark.comparison.assemblies import AssemblyComparison
from poremark.comparison.given_assemblies import choose_assemblies
from poremark.comparison.open_sites import OpenSites
from poremark.comparison.read_set import ReadSet
from poremark.comparison.reads import ReadComparison
from poremark.comparison.trials import TrainedModel, Trial, trained_models, try_models
from poremark.formats.reference import TRUSTED
from poremark.formats.results import CONSENSUS, PLAIN
from poremark.formats.summaries import AssemblyScores, ReadScores, Selection, Training
from poremark.formats.truth import SampleTruth


@dataclass(frozen=True)
class SampleResults:
    name: str
    group: str | None
    reads: Sequence[ReadScores]
    assemblies: Sequence[AssemblyScores]
    selections: Sequence[Selection]
    trainings: Sequence[Training]
    given: Sequence[AssemblyScores] = ()
    truths: Sequence[SampleTruth] = ()


@dataclass(frozen=True)
class SampleComparison:
    """`assemblies` gives the verdict, from the user's own assemblies if there are any to compare.

    Otherwise it is `built`, which has each basecaller's plain consensus, or else its only assembly. The refined
    `consensus` undoes errors that one strand makes, and the assemblers that labs run do not.
    """

    name: str
    reads: ReadComparison
    consensus: AssemblyComparison
    built: AssemblyComparison
    assemblies: AssemblyComparison
    trained: dict[str, TrainedModel]
    trials: list[Trial]
    truth: SampleTruth | None

    @property
    def has_trusted_truth(self) -> bool:
        """Otherwise its assemblies were scored against a truth that was made from its own reads."""
        return all(scores.reference.is_trusted for scores in self.assemblies.results.values())

    @property
    def judged_plain(self) -> bool:
        return self.assemblies is not self.consensus and not self.judged_given

    @property
    def judged_given(self) -> bool:
        return self.assemblies is not self.built


# By the name of the sample.
Comparisons = Mapping[str, SampleComparison]


def compare_sample(sample: SampleResults, headline: str) -> SampleComparison:
    reads = ReadComparison(ReadSet(sample.reads, selected=bool(sample.selections)), headline)
    scored = [result for result in sample.assemblies if result.scored_bases]
    truth = _truth_of(sample)
    compare = partial(AssemblyComparison, open_sites=OpenSites(truth) if truth and truth.truth != TRUSTED else None)
    consensus = compare([result for result in scored if result.stage == CONSENSUS])
    plain = {result.basecaller: result for result in scored if result.stage == PLAIN}
    # Earlier releases built only the refined consensus, which would have an unfair lead over a plain one.
    like_for_like = plain and all(result.lists_scored_stretches for result in consensus.results.values())
    deciding = [plain.get(name, result) for name, result in consensus.results.items()]
    built = compare(deciding, list(consensus.results.values())) if like_for_like else consensus
    given = choose_assemblies([result for result in sample.given if result.scored_bases])
    assemblies = compare(given) if len(given) > 1 or len(given) >= max(1, len(built.results)) else built
    trained = trained_models(sample.reads, sample.selections, sample.trainings, sample.group)
    trials = list(try_models(sample.name, trained, reads, built, assemblies))
    return SampleComparison(sample.name, reads, consensus, built, assemblies, trained, trials, truth)


def _truth_of(sample: SampleResults) -> SampleTruth | None:
    """The record of the genome that it was scored on. If there are several, the one that most basecallers went into."""
    scored_on = {
        result.reference.sha256 for results in (sample.reads, sample.assemblies, sample.given) for result in results
    }
    records = (truth for truth in sample.truths if truth.reference.sha256 in scored_on)
    return max(records, key=lambda truth: len(truth.basecallers), default=None)
