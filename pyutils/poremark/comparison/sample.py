"""Every comparison of one sample's basecallers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from poremark.comparison.assemblies import AssemblyComparison
from poremark.comparison.given_assemblies import choose_assemblies
from poremark.comparison.read_set import ReadSet
from poremark.comparison.reads import ReadComparison
from poremark.comparison.trials import TrainedModel, Trial, trained_models, try_models
from poremark.formats.results import CONSENSUS, PLAIN
from poremark.formats.summaries import AssemblyScores, ReadScores, Selection, Training


@dataclass(frozen=True)
class SampleResults:
    name: str
    group: str | None
    reads: Sequence[ReadScores]
    assemblies: Sequence[AssemblyScores]
    selections: Sequence[Selection]
    trainings: Sequence[Training]
    given: Sequence[AssemblyScores] = ()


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
    consensus = AssemblyComparison([result for result in scored if result.stage == CONSENSUS])
    plain = {result.basecaller: result for result in scored if result.stage == PLAIN}
    # Earlier releases built only the refined consensus, which would have an unfair lead over a plain one.
    like_for_like = plain and all(result.lists_scored_stretches for result in consensus.results.values())
    deciding = [plain.get(name, result) for name, result in consensus.results.items()]
    built = AssemblyComparison(deciding, list(consensus.results.values())) if like_for_like else consensus
    given = choose_assemblies([result for result in sample.given if result.scored_bases])
    assemblies = AssemblyComparison(given) if len(given) > 1 or len(given) >= max(1, len(built.results)) else built
    trained = trained_models(sample.reads, sample.selections, sample.trainings, sample.group)
    trials = list(try_models(sample.name, trained, reads, built))
    return SampleComparison(sample.name, reads, consensus, built, assemblies, trained, trials)
