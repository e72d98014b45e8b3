"""What it means for a sample that its truth was made from its own reads."""

from collections.abc import Iterator

from poremark.comparison.sample import SampleComparison
from poremark.formats.reference import TRUSTED
from poremark.formats.truth import TRUTH_SOURCES, SampleTruth
from poremark.report.citations import Citations
from poremark.report.findings import ASSEMBLIES, READS, Finding
from poremark.report.leaderboard import Cell, Column
from poremark.report.section import Section
from poremark.report.sections.genes import GENES
from poremark.report.wording import every, listed

_TOPIC = "Truth"
_UNSEEN = (
    "The truth is made from these reads, so errors that all the basecallers make alike on both strands cannot be seen. "
    "Counts are lower bounds, the share of errors avoided may be smaller than stated, and no Q can be given."
)
_NO_RECORD = "The truth's own folder is not among these results, so no basecaller can be recommended for assemblies."


class OwnTruth(Section):
    title = "Inputs"

    def findings(self, sample: SampleComparison) -> Iterator[Finding]:
        if not (truth := sample.truth) or (truth.truth == TRUSTED and not truth.unsettled_sites):
            return
        if truth.truth == TRUSTED:
            headline = "is of another strain than" if truth.understatement else "differs a little from"
            yield Finding(_TOPIC, f"The sample {headline} its reference", [truth.description()])
            return
        headline = "The reference was replaced" if truth.objection else "The truth comes from the reads"
        built_from = f"It was built from both strands of the calls of {listed(truth.basecallers)}."
        yield Finding(_TOPIC, headline, [truth.description(), built_from])

    def cautions(self, sample: SampleComparison, topic: str) -> Iterator[str]:
        if topic == READS and sample.truth and sample.truth.understatement:
            yield sample.truth.understatement
        if topic in (ASSEMBLIES, GENES) and not sample.has_trusted_truth:
            yield _UNSEEN
            yield from [_NO_RECORD] * (topic == ASSEMBLIES and not sample.truth)

    def columns(self, sample: SampleComparison) -> Iterator[Column]:
        if sample.truth and not sample.has_trusted_truth and sample.judged_plain:
            halves = sample.truth.half_disagreements
            cells = {name: Cell.count(halves[name]) for name in sample.assemblies.results if name in halves}
            note = "Where the consensuses of two halves of the reads differ, at least one of them is wrong."
            yield Column("Sites where halves differ", cells, note, topic=ASSEMBLIES)

    def methods(self, cite: Citations) -> Iterator[str]:
        records = self.study.of(SampleTruth)
        for kind, source in TRUTH_SOURCES.items():
            if kind != TRUSTED and (
                samples := self.study.named(truth.sample for truth in records if truth.truth == kind)
            ):
                yield f"For {samples}, the truth was {source}."
        if assembler := every(truth.assembler for truth in records):
            yield f"Reads were laid out with {assembler}{cite('miniasm')}."
        if any(truth.truth != TRUSTED for truth in records):
            yield (
                "Such a truth was a joint consensus of all the basecallers' calls, with an error model for each strand "
                "of each. Sites that the reads did not settle were left out of error counts and training labels, and a "
                "verdict on assemblies had to hold whichever basecaller was wrong at them."
            )
        if checked := self.study.named(
            truth.sample for truth in records if truth.truth == TRUSTED and truth.examined_bases
        ):
            yield f"The reference of {checked} was checked against the reads, and kept."
