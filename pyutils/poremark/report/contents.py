"""Gathering what the sections say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from poremark.comparison.sample import SampleComparison
from poremark.formats.results import Summary
from poremark.report.citations import Citations
from poremark.report.figures import Figure
from poremark.report.findings import Finding, cautions_by_sample
from poremark.report.leaderboard import Leaderboard, leaderboards
from poremark.report.section import Section
from poremark.report.sections.adoption import Adoption
from poremark.report.sections.assemblies import Assemblies
from poremark.report.sections.barcodes import Barcodes
from poremark.report.sections.calling import Calling
from poremark.report.sections.completeness import Completeness
from poremark.report.sections.cost import Cost
from poremark.report.sections.errors import Errors
from poremark.report.sections.genes import Genes
from poremark.report.sections.inputs import Inputs
from poremark.report.sections.masks import Masks
from poremark.report.sections.own_truth import OwnTruth
from poremark.report.sections.polishing import Polishers
from poremark.report.sections.pooled import Pooled
from poremark.report.sections.qualities import Qualities
from poremark.report.sections.reads import Reads
from poremark.report.sections.sites import Sites
from poremark.report.sections.speed import Speed
from poremark.report.sections.statistics import Statistics
from poremark.report.sections.training import ModelTraining
from poremark.report.sections.truth import Truth
from poremark.report.study import Study
from poremark.report.summary_table import summary_table
from poremark.report.verdict import overall_headline
from poremark.report.wording import listed

# In the order of the page's cards, columns and figures.
SECTIONS: list[type[Section]] = [
    Pooled,
    Reads,
    Assemblies,
    Genes,
    Completeness,
    Polishers,
    Adoption,
    ModelTraining,
    Errors,
    Sites,
    Cost,
    Speed,
    Qualities,
    Calling,
    Barcodes,
    Inputs,
    Truth,
    OwnTruth,
    Masks,
    Statistics,
]
_STUDY_CAUTIONS = 3


@dataclass(frozen=True)
class Methods:
    """A paragraph for each heading of the page. They cite `references` by number."""

    paragraphs: list[str]
    references: list[str]


@dataclass(frozen=True)
class Contents:
    """All that a report holds. `figures` are by heading, and `findings` and `leaderboards` by sample."""

    answer: str
    study_findings: list[Finding]
    overall_ranking: list[Leaderboard]
    findings: dict[str, list[Finding]]
    leaderboards: dict[str, list[Leaderboard]]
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
    tables = study.map(lambda number: sections[number].tables(), range(len(sections)))
    return Contents(
        answer=overall_headline(study, findings),
        study_findings=list(_study_findings(sections, findings)),
        overall_ranking=leaderboards(column for section in sections for column in section.study_columns()),
        findings=findings,
        leaderboards={
            name: leaderboards(column for section in sections for column in section.columns(sample))
            for name, sample in study.samples.items()
        },
        tables={name: table for found in tables for name, table in found.items()},
        figures=figures,
        summary_rows=summary_table(study, (row for section in sections for row in section.summary_rows())),
        methods=_methods(sections),
        provenance={
            name: _distinct_rows(rows) for section in sections for name, rows in section.provenance().items() if rows
        },
    )


def _findings(sections: Sequence[Section], sample: SampleComparison) -> Iterator[Finding]:
    for finding in (finding for section in sections for finding in section.findings(sample)):
        finding.cautions += [caution for section in sections for caution in section.cautions(sample, finding.topic)]
        finding.samples = [sample.name]
        yield finding


def _study_findings(sections: Sequence[Section], of_samples: dict[str, list[Finding]]) -> Iterator[Finding]:
    """What weakens a sample's conclusion weakens the study's, so each card repeats the commonest such cautions."""
    for finding in (finding for section in sections for finding in section.study_findings()):
        own = [found for name in finding.samples for found in of_samples[name] if found.topic == finding.topic]
        kinds = cautions_by_sample(
            (
                (found.samples[0], caution)
                for found in own
                for caution in found.cautions
                if not any(stated.endswith(caution) for stated in finding.cautions)
            ),
            of_samples,
        )
        finding.cautions += [caution for _, caution in kinds[:_STUDY_CAUTIONS]]
        if others := list(dict.fromkeys(name for names, _ in kinds[_STUDY_CAUTIONS:] for name in names)):
            finding.cautions.append(f"There are more cautions under {listed(others)}.")
        yield finding


def _methods(sections: Sequence[Section]) -> Methods:
    """Unlike the page, they start with the inputs and end with the study as a whole."""
    cite = Citations()
    sentences: dict[str, list[str]] = {}
    for section in sorted(sections, key=lambda section: {Inputs.title: -1, Pooled.title: 1}.get(section.title, 0)):
        sentences.setdefault(section.title, []).extend(section.methods(cite))
    return Methods([" ".join(paragraph) for paragraph in sentences.values() if paragraph], cite.references)


def _distinct_rows(rows: Sequence[Summary]) -> list[Summary]:
    """Each once, and all with the same columns."""
    columns = dict.fromkeys(column for row in rows for column in row)
    return list({str(row): columns | row for row in rows}.values())
