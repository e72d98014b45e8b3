"""The reads that went in: which were tested, and which were left out."""

from collections import Counter
from collections.abc import Iterator, Mapping

import pandas as pd

from poremark.comparison.sample import SampleComparison
from poremark.formats.draw_record import DrawRecord
from poremark.formats.results import Summary
from poremark.formats.summaries import ReadScores, Selection
from poremark.report.citations import Citations
from poremark.report.figures import Bars, Figure, Listing, Measure
from poremark.report.findings import ASSEMBLIES, Finding
from poremark.report.section import Section, Tables
from poremark.report.study import Study, fields_of
from poremark.report.wording import bases, counted, share

_NOTABLE_UNPLACED = 0.05
_DRAWS_TOLD = 4


class Inputs(Section):
    title = "Inputs"

    def tables(self) -> Tables:
        return {"drawn_reads": pd.DataFrame(_drawn(self.study)), "read_funnel": pd.DataFrame(_read_funnel(self.study))}

    def figures(self) -> list[Figure]:
        return [
            Listing(
                id="drawn",
                title="What was drawn",
                guide="A run often holds far more reads than a comparison needs. --max_bases sets how many are used.",
                table="drawn_reads",
                overall=True,
                wide=True,
                columns=[Measure("sample", "Sample"), Measure("description", "Reads", "prose")],
            ),
            Bars(
                id="read-funnel",
                title="Where the reads went",
                guide="Every basecaller is scored on the same test reads, and on no others.",
                table="read_funnel",
                overall=True,
                series="fate",
                rows="sample",
                x=Measure("reads", "Reads", "count"),
            ),
        ]

    def findings(self, sample: SampleComparison) -> Iterator[Finding]:
        total, placed = sample.reads.reads.size, sample.reads.placed_reads
        if placed and total - placed >= _NOTABLE_UNPLACED * total:
            sentences = [
                f"No basecaller places {total - placed:,} of the {counted(total, 'read')} on the reference.",
                "They may be other DNA, such as a host or a control, or sequence that the reference lacks, or "
                "unreadable.",
                "They are left out of the comparison.",
            ]
            yield Finding("Sample", f"{share(1 - placed / total)} of reads match nothing in the reference", sentences)

    def cautions(self, sample: SampleComparison, topic: str) -> Iterator[str]:
        regions = [s.drawn.region_bases for s in self.study.of(Selection, sample.name) if s.drawn]
        if topic == ASSEMBLIES and any(regions) and not sample.judged_given:
            yield f"The consensus was built for {bases(max(regions))} of the genome, and not for all of it."

    def methods(self, cite: Citations) -> Iterator[str]:
        samples: dict[str, list[str]] = {}
        draws = {s.sample: s.drawn for s in self.study.of(Selection) if s.drawn}
        for sample, drawn in draws.items():
            samples.setdefault(drawn.sentence() if len(draws) <= _DRAWS_TOLD else _among(drawn, draws), []).append(
                sample
            )
        for selection in self.study.of(Selection):
            if least := selection.min_aligned_length:
                caller = f", as called by {selection.selected_with}" if selection.selected_with else ""
                rule = f"Test reads needed an alignment of {least:,} bases or more{caller}."
                samples.setdefault(rule, []).append(selection.sample)
        for sentence, names in samples.items():
            yield f"For {self.study.named(names)}, {sentence[0].lower()}{sentence[1:]}"

    def provenance(self) -> dict[str, list[Summary]]:
        rows = [
            {"sample": scores.sample, "reference_sha256": scores.reference.sha256}
            | fields_of(scores, "read_set_sha256", "poremark_version")
            for scores in self.study.of(ReadScores)
        ]
        return {"samples": rows}


def _among(drawn: DrawRecord, draws: Mapping[str, DrawRecord]) -> str:
    """One sentence for all the samples that were drawn in this way."""
    counts = sorted({other.reads for other in draws.values() if other.manner == drawn.manner})
    reads = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1)
    return (
        f"All reads were used ({reads} each)." if drawn.method == "all" else f"{reads} reads were drawn {drawn.manner}."
    )


def _drawn(study: Study) -> Iterator[Summary]:
    for selection in study.of(Selection):
        if drawn := selection.drawn:
            yield {"sample": selection.sample, **drawn.model_dump(), "description": drawn.sentence()}


def _read_funnel(study: Study) -> Iterator[Summary]:
    seen: Counter[str] = Counter()
    for selection in study.of(Selection):
        seen[selection.sample] += 1
        name = selection.sample + f" (selection {seen[selection.sample]})" * (seen[selection.sample] > 1)
        fates = {"test": selection.test_reads, "train": selection.train_reads, "validation": selection.validation_reads}
        fates |= {f"removed: {rule}": count for rule, count in selection.removed.items()}
        yield from ({"sample": name, "fate": fate, "reads": count} for fate, count in fates.items() if count)
