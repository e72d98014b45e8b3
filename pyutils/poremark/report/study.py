"""The results that one report covers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from poremark.comparison.sample import SampleResults
from poremark.formats.results import CONSENSUS, PLAIN, Summary, read_frame
from poremark.formats.summaries import AssemblyScores, ReadScores, Selection, Training

LABELS = ["sample", "basecaller"]


@dataclass(eq=False)
class Result:
    """One result folder, found under the folder of its `run`. Duplex calls have the kind "duplex"."""

    kind: str
    summary: Summary
    folder: Path
    run: Path

    @property
    def sample(self) -> str:
        return self.summary.get("sample") or ""

    @property
    def basecaller(self) -> str:
        return self.summary.get("basecaller") or ""

    @property
    def stage(self) -> str:
        return self.summary.get("stage") or self.summary.get("polisher") or ""

    def table(self, name: str, *columns: str) -> pd.DataFrame:
        return read_frame(self.folder / f"{name}.tsv", columns or None)


@dataclass
class Study:
    """`runs` holds the provenance of each pipeline run that contributed."""

    results: list[Result]
    runs: list[Summary]
    headline: str

    def of(self, *kinds: str, sample: str | None = None, stage: str | None = None) -> list[Result]:
        return [
            result
            for result in self.results
            if result.kind in kinds and sample in (None, result.sample) and stage in (None, result.stage)
        ]

    def one(self, kind: str, sample: str, basecaller: str, stage: str | None = None) -> Result:
        return next(r for r in self.of(kind, sample=sample, stage=stage) if r.basecaller == basecaller)

    def typed(self, sample: str) -> SampleResults:
        """What the comparison of one sample needs."""
        return SampleResults(
            name=sample,
            group=self.groups.get(sample),
            reads=[ReadScores.of(r.summary, r.folder) for r in self.of("reads", sample=sample)],
            assemblies=[AssemblyScores.of(r.summary, r.folder) for r in self.of("assembly", sample=sample)],
            selections=[Selection.of(r.summary, r.folder) for r in self.of("selection", sample=sample)],
            trainings=self.trainings,
        )

    @cached_property
    def trainings(self) -> list[Training]:
        return [Training.of(result.summary, result.folder) for result in self.of("training")]

    def assemblies(self, sample: str | None = None, stage: str | None = CONSENSUS) -> list[Result]:
        """Those that are not empty."""
        return [result for result in self.of("assembly", sample=sample, stage=stage) if result.summary["scored_bases"]]

    def polished(self, sample: str | None = None) -> list[Result]:
        return [result for result in self.assemblies(sample, None) if result.stage not in (CONSENSUS, PLAIN)]

    @cached_property
    def samples(self) -> list[str]:
        """Those with a score."""
        return sorted({result.sample for result in self.of("reads", "duplex", "assembly")}, key=natural_order)

    @cached_property
    def basecallers(self) -> list[str]:
        return sorted({result.basecaller for result in self.results} - {""}, key=natural_order)

    @cached_property
    def release_dates(self) -> dict[str, str]:
        return {name: date for run in self.runs for name, date in run["release_dates"].items()}

    @cached_property
    def groups(self) -> dict[str, str | None]:
        return {sample["name"]: sample["group"] for run in self.runs for sample in run["samples"] if sample["group"]}

    @property
    def failures(self) -> list[Summary]:
        failures = [failure for run in self.runs for failure in run["failures"]]
        noted = {(failure["sample"], failure["basecaller"]) for failure in failures}
        return failures + [
            {"sample": selection.sample, "basecaller": name, "stage": "holding out", "message": message}
            for selection in self.of("selection")
            for name, message in selection.summary.get("untested_models", {}).items()
            if (selection.sample, name) not in noted
        ]

    @property
    def simulated_samples(self) -> list[str]:
        return sorted({result.sample for result in self.of("selection") if "Simulated" in result.summary["chemistry"]})

    def depth(self, reads: Result) -> float:
        """Aligned bases over the stretches of genome on which the sample is tested."""
        tested = [result.summary["tested_bases"] for result in self.of("selection", sample=reads.sample)]
        return reads.summary["scored_bases"] / (max(tested, default=0) or reads.summary["reference"]["bases"])


def small_error_rate(result: Result) -> float:
    return result.summary["small_errors"] / result.summary["scored_bases"]


def natural_order(name: str) -> tuple[list[tuple[str, int]], str]:
    """Puts v2 before v10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", name.casefold())], name


def stacked(results: Sequence[Result], name: str) -> pd.DataFrame:
    """One table from every result that has it, with the columns `sample` and `basecaller` in front."""
    tables = {(r.sample, r.basecaller): r.table(name) for r in results if (r.folder / f"{name}.tsv").exists()}
    filled = {key: table for key, table in tables.items() if len(table)}
    if not filled:
        return pd.DataFrame()
    return pd.concat(filled, names=[*LABELS, "row"]).droplevel("row").reset_index()


def labels(result: Result) -> Summary:
    return {"sample": result.sample, "basecaller": result.basecaller}
