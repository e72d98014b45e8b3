"""The results that one report covers, and the comparisons of each sample's basecallers."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import TypeVar

import pandas as pd

from poremark.comparison.pooled import PooledComparison, upsets
from poremark.comparison.reads import BY_ERRORS
from poremark.comparison.sample import SampleComparison, SampleResults, compare_sample
from poremark.comparison.study import compare_study
from poremark.formats.results import CONSENSUS, PLAIN, Summary
from poremark.formats.run_record import Failure, RunRecord
from poremark.formats.step_summaries import DepthTrials
from poremark.formats.summaries import (
    AssemblyScores,
    GivenAssemblyScores,
    ReadScores,
    Selection,
    StoredResult,
    Training,
)
from poremark.formats.truth import SampleTruth
from poremark.report.findings import ASSEMBLIES, READS
from poremark.report.locations import Locations
from poremark.report.stored_reads import with_lacking_reads
from poremark.report.wording import listed
from poremark.support.parallel import map_processes

LABELS = ["sample", "basecaller"]
# Fewer than this are read in less time than a process takes to start.
_RESULTS_TO_A_PROCESS = 40
Kind = TypeVar("Kind", bound=StoredResult)
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Scores = ReadScores | AssemblyScores | DepthTrials


class Study:
    """`runs` has a record of each pipeline run that contributed, and `headline` is the measure that ranks reads.

    `samples` has the comparisons of each sample with a score, by name, and `comparison` those that span them.
    """

    def __init__(
        self,
        results: Sequence[StoredResult],
        runs: Sequence[RunRecord],
        headline: str,
        locations: Locations,
        threads: int,
    ) -> None:
        self.results, self.runs, self.headline, self.locations = results, runs, headline, locations
        self._processes = min(threads, 1 + len(results) // _RESULTS_TO_A_PROCESS)
        scored = {result.sample for result in results if isinstance(result, ReadScores | AssemblyScores)}
        self.samples = {sample.name: sample for sample in self.map(self._compare, sorted(scored, key=natural_order))}
        self.results = list(map(self._completed, results))
        self.comparison = compare_study(self.samples, self.of(DepthTrials))
        self.upsets = cache(self._upsets)

    def map(self, function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
        """For work that reads the tables of many results. A large study shares it among processes."""
        return map_processes(function, items, self._processes)

    def _compare(self, sample: str) -> SampleComparison:
        results = SampleResults(
            name=sample,
            group=self.groups.get(sample),
            reads=self.of(ReadScores, sample),
            assemblies=self.of(AssemblyScores, sample),
            selections=self.of(Selection, sample),
            trainings=self.of(Training),
            given=self.of(GivenAssemblyScores, sample),
            truths=self.of(SampleTruth, sample),
        )
        return compare_sample(results, self.headline)

    def _completed(self, result: StoredResult) -> StoredResult:
        if type(result) is ReadScores:
            return with_lacking_reads(result, self.samples[result.sample].reads.reads)
        return result

    def of(self, kind: type[Kind], sample: str | None = None) -> list[Kind]:
        """The results of exactly this kind, by sample and basecaller."""
        found = [result for result in self.results if type(result) is kind]
        return [result for result in found if sample in (None, getattr(result, "sample", None))]

    def call_sets(self, sample: str | None = None) -> list[ReadScores]:
        """The scores of simplex and of duplex calls."""
        return [r for r in self.results if isinstance(r, ReadScores) and sample in (None, r.sample)]

    def assemblies(self, sample: str | None = None, stage: str | None = CONSENSUS) -> list[AssemblyScores]:
        """Those that poremark built, unless they are empty."""
        return [r for r in self.of(AssemblyScores, sample) if r.scored_bases and stage in (None, r.stage)]

    def polished(self, sample: str | None = None) -> list[AssemblyScores]:
        """Only a trusted truth can judge a polisher, which may mend what a truth from the same reads has wrong."""
        polished = (result for result in self.assemblies(sample, None) if result.stage not in (CONSENSUS, PLAIN))
        return [result for result in polished if result.reference.is_trusted]

    def featured(self, sample: str | None = None) -> list[AssemblyScores]:
        """Each basecaller's main assembly: the user's if those decide the verdict, or else the refined consensus."""
        samples = [self.samples[sample]] if sample else self.samples.values()
        return [r for s in samples for r in (s.assemblies if s.judged_given else s.consensus).results.values()]

    @property
    def featured_kinds(self) -> str:
        """What the `featured` assemblies are, in words."""
        kinds = {"assembly that you gave" if s.judged_given else "refined consensus" for s in self.samples.values()}
        return " or the ".join(sorted(kinds))

    def named(self, samples: Iterable[str]) -> str:
        """For the methods, which name every sample that a sentence is about."""
        names = sorted(set(samples), key=natural_order)
        return "every sample" if len(names) > 2 and set(names) == set(self.samples) else listed(names, len(names))

    def pooled(self, topic: str) -> list[PooledComparison]:
        """The largest set of samples comes first. Reads are pooled only by errors, and not by the papers' measures.

        A model that was trained for some of the samples is not meant to win on all, so it is no news if it does not.
        """
        if topic == READS and self.headline != BY_ERRORS:
            return []
        tailored = {name for s in self.samples.values() for name, model in s.trained.items() if model.inside_group}
        return [
            pooled
            for pooled in (self.comparison.reads if topic == READS else self.comparison.assemblies)
            if pooled.ranking.winner or not tailored & {pooled.ranking.closest.first, pooled.ranking.closest.second}
        ]

    def _upsets(self, topic: str, pooled: PooledComparison) -> list[PooledComparison]:
        """Those in which another basecaller beats the leader of `pooled`."""
        return upsets(pooled, {name: s.reads if topic == READS else s.assemblies for name, s in self.samples.items()})

    def leading(self, topic: str) -> PooledComparison | None:
        """The one that the headline states: the largest, unless its leader is beaten on several samples."""
        largest = (self.comparison.reads if topic == READS else self.comparison.assemblies)[:1]
        if not largest or largest[0] not in self.pooled(topic):
            return None
        return next((upset for upset in self.upsets(topic, largest[0]) if len(upset.samples) > 1), largest[0])

    def setting(self, name: str) -> list[object]:
        """The values that the runs gave a parameter."""
        return [value for run in self.runs if (value := run.settings.get(name)) is not None]

    def depth(self, reads: ReadScores) -> float:
        """Aligned bases over the stretches of genome on which the sample is tested."""
        tested = [selection.tested_bases for selection in self.of(Selection, reads.sample)]
        return reads.scored_bases / (max(tested, default=0) or reads.reference.bases)

    @cached_property
    def basecallers(self) -> list[str]:
        """In the order of the study's ranking, and then by name."""
        names = sorted({name for r in self.results if (name := getattr(r, "basecaller", None))}, key=natural_order)
        ranked = next((pooled.ranking.order for topic in (ASSEMBLIES, READS) for pooled in self.pooled(topic)), [])
        return list(dict.fromkeys([*ranked, *names]))

    @cached_property
    def compared_basecallers(self) -> list[str]:
        """Those with simplex reads or an assembly."""
        scored: list[Scores] = [*self.of(ReadScores), *self.of(AssemblyScores), *self.of(GivenAssemblyScores)]
        return sorted({result.basecaller for result in scored})

    @cached_property
    def release_dates(self) -> dict[str, str]:
        return {name: date for run in self.runs for name, date in run.release_dates.items()}

    @cached_property
    def groups(self) -> dict[str, str]:
        return {sample.name: sample.group for run in self.runs for sample in run.samples if sample.group}

    @cached_property
    def failures(self) -> list[Failure]:
        failures = [failure for run in self.runs for failure in run.failures]
        noted = {(failure.sample, failure.basecaller) for failure in failures}
        return failures + [
            Failure(sample=selection.sample, basecaller=name, stage="holding out", message=message)
            for selection in self.of(Selection)
            for name, message in selection.untested_models.items()
            if (selection.sample, name) not in noted
        ]

    @cached_property
    def simulated_samples(self) -> list[str]:
        return sorted({selection.sample for selection in self.of(Selection) if "Simulated" in selection.chemistry})


def natural_order(name: str) -> tuple[list[tuple[str, int]], str]:
    """Puts v2 before v10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", name.casefold())], name


def row_of(result: Scores, *fields: str) -> Summary:
    """The start of a table's row: the sample, the basecaller and these fields."""
    return fields_of(result, *LABELS, *fields)


def fields_of(record: object, *fields: str) -> Summary:
    """Some of a record's fields, as cells of a table. They are empty if there is no record."""
    return {field: None if record is None else getattr(record, field) for field in fields}


def with_intervals(*fields: str) -> list[str]:
    return [field + end for field in fields for end in ("", "_low", "_high")]


def stacked(results: Iterable[Scores | Training], name: str) -> pd.DataFrame:
    """One table from every result that has it, with the columns `sample` and `basecaller` in front."""
    present = (result for result in results if (result.folder / f"{name}.tsv").exists())
    tables = {(getattr(result, "sample", ""), result.basecaller): result.table(name) for result in present}
    filled = {key: table for key, table in tables.items() if len(table)}
    if not filled:
        return pd.DataFrame()
    return pd.concat(filled, names=[*LABELS, "row"]).droplevel("row").reset_index()


def joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled) if filled else pd.DataFrame()
