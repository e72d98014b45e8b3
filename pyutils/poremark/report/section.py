"""What a section can add to the report."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

import pandas as pd

from poremark.comparison.sample import SampleComparison
from poremark.formats.results import Summary
from poremark.report.citations import Citations
from poremark.report.figures import Figure
from poremark.report.findings import Finding
from poremark.report.leaderboard import Column
from poremark.report.study import Study

Tables = Mapping[str, pd.DataFrame]


class Section:
    """One analysis. It overrides the parts that it has, and is listed in `contents.SECTIONS`.

    Sections of one `title` share a heading on the page. A figure or a heading without data is left out.
    """

    title: ClassVar[str]

    def __init__(self, study: Study) -> None:
        self.study = study

    def tables(self) -> Tables:
        """Each is published as `tables/NAME.tsv`, unless it is empty."""
        return {}

    def figures(self) -> Sequence[Figure]:
        return ()

    def findings(self, sample: SampleComparison) -> Iterable[Finding]:
        """Its cards among a sample's conclusions."""
        return ()

    def study_findings(self) -> Iterable[Finding]:
        """Its cards among the conclusions about all samples together."""
        return ()

    def cautions(self, sample: SampleComparison, topic: str) -> Iterable[str]:
        """What it adds to the cautions on a card of any section. The study's card of that topic repeats it."""
        return ()

    def columns(self, sample: SampleComparison) -> Iterable[Column]:
        """Its columns in a sample's leaderboards."""
        return ()

    def study_columns(self) -> Iterable[Column]:
        """Its columns in the overall ranking."""
        return ()

    def summary_rows(self) -> Iterable[Summary]:
        """Its columns in `summary.tsv`, in rows that also have a `sample` and a `basecaller`."""
        return ()

    def methods(self, cite: Citations) -> Iterable[str]:
        """Sentences about what ran, fit for a paper."""
        return ()

    def provenance(self) -> Mapping[str, Sequence[Summary]]:
        """Tables of versions, checksums and hardware, by name."""
        return {}
