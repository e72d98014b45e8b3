"""What each polisher changed."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from poremark.alignment.cigar import LARGE_GAP
from poremark.formats.results import Summary
from poremark.formats.step_summaries import Polishing
from poremark.formats.summaries import AssemblyScores
from poremark.report.citations import Citations
from poremark.report.error_sites import SITE, placed_errors
from poremark.report.figures import Dots, Figure, Listing, Measure
from poremark.report.findings import ASSEMBLIES
from poremark.report.section import Section, Tables
from poremark.report.sections.assemblies import accuracy_row
from poremark.report.study import fields_of, row_of
from poremark.report.wording import counted, every
from poremark.support.intervals import Regions


class Polishers(Section):
    title = ASSEMBLIES

    def tables(self) -> Tables:
        study = self.study
        stages = [draft for draft in study.assemblies() if study.polished(draft.sample)] + study.polished()
        pairs = (
            (draft, polished)
            for draft in study.assemblies()
            for polished in study.polished(draft.sample)
            if polished.basecaller == draft.basecaller
        )
        return {
            "polishing_stages": pd.DataFrame(accuracy_row(study, scores) for scores in stages),
            "polishing_changes": pd.DataFrame(study.map(lambda pair: _changes(*pair), pairs)),
        }

    def figures(self) -> list[Figure]:
        return [
            Dots(
                id="polishing",
                title="Before and after polishing",
                guide="Each polisher starts from the consensus. A mark to the right of the consensus means that it "
                "helped.",
                table="polishing_stages",
                series="stage",
                x=Measure("small_q_score", "Consensus Q", "q", interval=True),
            ),
            Listing(
                id="polishing-changes",
                title="Errors fixed and added",
                guide="Small errors, where the assembly covers the reference both before and after.",
                table="polishing_changes",
                columns=[
                    Measure("basecaller", "Basecaller"),
                    Measure("polisher", "Polisher"),
                    Measure("errors_before", "Before", "count"),
                    Measure("fixed", "Fixed", "count"),
                    Measure("added", "Added", "count"),
                    Measure("errors_after", "After", "count"),
                ],
            ),
        ]

    def methods(self, cite: Citations) -> Iterator[str]:
        runs = [run for run in self.study.of(Polishing) if run.version]
        for name in sorted({run.polisher for run in runs}):
            own = [run for run in runs if run.polisher == name]
            models, rounds = every(run.model for run in own), max(run.rounds for run in own)
            yield (
                f"Assemblies were polished with {name.capitalize()} {every(run.version for run in own)}{cite(name)} "
                f"({f'model {models}; ' if models else ''}{'up to ' * (rounds > 1)}{counted(rounds, 'round')})."
            )

    def provenance(self) -> dict[str, list[Summary]]:
        fields = ("basecaller", "polisher", "version", "model", "rounds")
        return {"polishers": [fields_of(run, *fields) for run in self.study.of(Polishing)]}


def _changes(draft: AssemblyScores, polished: AssemblyScores) -> Summary:
    """Small errors before and after, where both assemblies cover the reference."""
    uncovered = Regions(draft.regions("missing_reference") + polished.regions("missing_reference"))
    before, after = (_small_errors(scores, uncovered) for scores in (draft, polished))
    return {
        **row_of(draft),
        "polisher": polished.stage,
        "errors_before": before.total(),
        "fixed": (before - after).total(),
        "added": (after - before).total(),
        "errors_after": after.total(),
    }


def _small_errors(scores: AssemblyScores, uncovered: Regions) -> Counter[tuple[object, ...]]:
    errors = placed_errors(scores, ["gap_length"])
    small = errors[errors["gap_length"] < LARGE_GAP]
    sites = zip(*(small[column].tolist() for column in SITE), strict=True)
    if not uncovered.bases:
        return Counter(sites)
    return Counter(site for site in sites if not uncovered.overlap(site[0], site[1] - 1, site[1]))
