"""Gathering what the sections say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from poremark.comparison.sample import SampleComparison
from poremark.formats.results import Summary
from poremark.report.citations import Citations
from poremark.report.figures import Figure
from poremark.report.findings import Finding
from poremark.report.leaderboard import Leaderboard
from poremark.report.section import Section
from poremark.report.sections.adoption import Adoption
from poremark.report.sections.assemblies import Assemblies
from poremark.report.sections.calling import Calling
from poremark.report.sections.depth import Depth
from poremark.report.sections.errors import Errors
from poremark.report.sections.genome import AlongGenome
from poremark.report.sections.inputs import Inputs
from poremark.report.sections.polishing import Polishers
from poremark.report.sections.qualities import Qualities
from poremark.report.sections.reads import Reads
from poremark.report.sections.speed import Speed
from poremark.report.sections.statistics import Statistics
from poremark.report.sections.training import ModelTraining
from poremark.report.sections.truth import Truth
from poremark.report.study import Study
from poremark.report.summary_table import summary_table
from poremark.report.verdict import overall_headline

# In the order of the page's cards, columns and figures.
SECTIONS: list[type[Section]] = [
    Reads,
    Assemblies,
    Polishers,
    Depth,
    AlongGenome,
    Adoption,
    ModelTraining,
    Errors,
    Speed,
    Qualities,
    Calling,
    Inputs,
    Truth,
    Statistics,
]


@dataclass(frozen=True)
class Methods:
    """A paragraph for each heading of the page. They cite `references` by number."""

    paragraphs: list[str]
    references: list[str]


@dataclass(frozen=True)
class Contents:
    """All that a report holds. `figures` are by heading, and `findings` and `leaderboards` by sample."""

    answer: str
    findings: dict[str, list[Finding]]
    leaderboards: dict[str, Leaderboard]
    tables: dict[str, pd.DataFrame]
    figures: dict[str, list[Figure]]
    summary_rows: list[Summary]
    methods: Methods
    provenance: dict[str, list[Summary]]


def gather_contents(study: Study) -> Contents:
    sections = [kind(study) for kind in SECTIONS]
    findings = {name: list(_findings(sections, sample)) for name, sample in study.samples.items()}
    figures: dict[str, list[Figure]] = {}
    for section in sections:
        figures.setdefault(section.title, []).extend(section.figures())
    return Contents(
        answer=overall_headline(study, findings),
        findings=findings,
        leaderboards={
            name: Leaderboard.of(sample, (column for section in sections for column in section.columns(sample)))
            for name, sample in study.samples.items()
        },
        tables={name: table for section in sections for name, table in section.tables().items()},
        figures=figures,
        summary_rows=summary_table(study, (row for section in sections for row in section.summary_rows())),
        methods=_methods(sections),
        provenance={
            name: list({str(row): row for row in rows}.values())
            for section in sections
            for name, rows in section.provenance().items()
            if rows
        },
    )


def _findings(sections: Sequence[Section], sample: SampleComparison) -> Iterator[Finding]:
    for finding in (finding for section in sections for finding in section.findings(sample)):
        finding.cautions += [caution for section in sections for caution in section.cautions(sample, finding.topic)]
        yield finding


def _methods(sections: Sequence[Section]) -> Methods:
    """They start with the inputs, which the page shows last."""
    cite = Citations()
    sentences: dict[str, list[str]] = {}
    for section in sorted(sections, key=lambda section: section.title != Inputs.title):
        sentences.setdefault(section.title, []).extend(section.methods(cite))
    return Methods([" ".join(paragraph) for paragraph in sentences.values() if paragraph], cite.references)
