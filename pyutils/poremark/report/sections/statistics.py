"""How the basecallers were compared, for the methods."""

from collections.abc import Iterator

from poremark.alignment.cigar import LARGE_GAP
from poremark.comparison.pairs import NEGLIGIBLE
from poremark.comparison.reads import BY_ERRORS
from poremark.report.citations import Citations
from poremark.report.section import Section
from poremark.report.wording import every
from poremark.scoring.statistics import TAIL


class Statistics(Section):
    title = "Statistics"

    def methods(self, cite: Citations) -> Iterator[str]:
        samples = self.study.samples.values()
        read_pairs = [pair for sample in samples for pair in sample.reads.ranking.pairs]
        assembly_pairs = [pair for sample in samples for pair in sample.assemblies.ranking.pairs]
        if read_pairs:
            yield from self._read_comparison()
        if assembly_pairs:
            kinds = every(
                s.kind
                for sample in samples
                if sample.assemblies.ranking.pairs
                for s in sample.assemblies.results.values()
            )
            yield (
                f"Assemblies were compared by the errors of the {kinds} on the reference bases that both covered. "
                f"A gap of {LARGE_GAP} bases or more counted as {LARGE_GAP} errors, unless every basecaller shared it."
            )
        if strains := [sample.name for sample in samples if sample.assemblies.strain_differences]:
            yield f"For {every(strains)}, sites where every assembly differed from the reference were left out."
        if read_pairs or assembly_pairs:
            yield (
                "Ratios of errors have 95% score intervals, with reads or windows of the genome as the paired units. "
                f"A basecaller was recommended if, against every other, the interval left out equality and it made at "
                f"least {NEGLIGIBLE:.0%} fewer errors; two were equivalent if the interval lay within {NEGLIGIBLE:.0%}."
            )
        if any(pair.tail < TAIL for pair in [*read_pairs, *assembly_pairs]):
            yield "Where none beat all the others, intervals were Bonferroni-corrected for all pairs of basecallers."

    def _read_comparison(self) -> Iterator[str]:
        samples = self.study.samples.values()
        if any(sample.reads.reads.has_stretches and sample.reads.ranking.pairs for sample in samples):
            yield (
                "Read errors (substituted, inserted and deleted bases) were counted on the stretches of each read that "
                "both basecallers aligned, less 10 to 30 bases at each end, and yield was compared separately as "
                f"aligned reference bases. A gap of {LARGE_GAP} bases or more that only one had counted as {LARGE_GAP} "
                "errors. Where one set of calls had been filtered by quality, reads near its threshold were left out."
            )
        if older := [sample.name for sample in samples if not sample.reads.reads.has_stretches]:
            yield f"For {every(older)}, errors were counted over whole reads that both aligned about equally far."
        yield "Reads that no basecaller placed on the reference were left out of comparisons."
        if self.study.headline != BY_ERRORS:
            measure = {
                "median": "median of per-read differences in identity, with its order-statistic interval",
                "mean": "mean of per-read differences in accuracy, with its normal interval",
            }
            yield f"For reads, basecallers were ranked and judged by the {measure[self.study.headline]}."
