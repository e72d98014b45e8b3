"""The comparisons that span a study's samples: the pooled verdicts, and what the winner saves and costs."""

from collections.abc import Sequence
from dataclasses import dataclass

from poremark.comparison.cost import Hours, MatchingDepth, compare_hours, matching_depth
from poremark.comparison.pooled import PooledComparison, pool
from poremark.comparison.sample import Comparisons, SampleComparison
from poremark.formats.stated_cost import StatedCost
from poremark.formats.step_summaries import DepthTrials


@dataclass(frozen=True)
class StudyComparison:
    """`reads` and `assemblies` are empty for a single sample. The methods total over the samples that have both."""

    samples: Comparisons
    depth_trials: Sequence[DepthTrials]
    reads: list[PooledComparison]
    assemblies: list[PooledComparison]

    def hours(self, first: str, second: str) -> Hours | None:
        return compare_hours([(_cost(sample, first), _cost(sample, second)) for sample in self.samples.values()])

    def matching_depth(self, better: str, rival: str) -> MatchingDepth | None:
        curves = {(trials.sample, trials.basecaller): trials for trials in self.depth_trials if trials.depths}
        both = [sample for sample in self.samples if (sample, better) in curves and (sample, rival) in curves]
        return matching_depth([(curves[sample, better], curves[sample, rival]) for sample in both])


def compare_study(samples: Comparisons, depth_trials: Sequence[DepthTrials]) -> StudyComparison:
    return StudyComparison(
        samples,
        depth_trials,
        reads=pool({name: sample.reads for name, sample in samples.items()}),
        assemblies=pool({name: sample.assemblies for name, sample in samples.items()}),
    )


def _cost(sample: SampleComparison, name: str) -> StatedCost | None:
    scores = sample.reads.reads.results.get(name), sample.assemblies.results.get(name)
    return next((result.stated_cost for result in scores if result and result.stated_cost), None)
