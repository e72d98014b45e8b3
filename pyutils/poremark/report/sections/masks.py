"""The stretches of the reference that the user left out of the scores."""

from collections.abc import Iterator

from poremark.comparison.sample import SampleComparison
from poremark.formats.summaries import AssemblyScores, ReadScores
from poremark.report import wording
from poremark.report.citations import Citations
from poremark.report.findings import ASSEMBLIES, READS
from poremark.report.section import Section
from poremark.report.wording import every, listed


class Masks(Section):
    title = "Inputs"

    def cautions(self, sample: SampleComparison, topic: str) -> Iterator[str]:
        results: list[ReadScores | AssemblyScores] = []
        if topic in (READS, ASSEMBLIES):
            results += (sample.reads.reads.results if topic == READS else sample.assemblies.results).values()
        masks = {scores.basecaller: scores.masks for scores in results if scores.masks}
        if len({mask.checksum for mask in masks.values()}) > 1:
            sizes = listed([f"{wording.bases(mask.bases)} for {name}" for name, mask in masks.items()])
            yield (
                f"These were scored with different masks ({sizes}). The verdict uses only sequence outside all of "
                "them. Each basecaller's own totals use its own mask, so those do not compare."
            )

    def methods(self, cite: Citations) -> Iterator[str]:
        samples: dict[tuple[str, int], set[str]] = {}
        for scores in self.study.results:
            if isinstance(scores, ReadScores | AssemblyScores) and scores.masks and scores.masks.bases:
                samples.setdefault((every(scores.masks.files), scores.masks.bases), set()).add(scores.sample)
        for (files, bases), names in samples.items():
            where = f"the {bases:,} reference bases masked by {files}"
            yield f"For {self.study.named(names)}, errors were not counted in {where}."
