"""A methods paragraph written from what ran, and the provenance behind it."""

from collections.abc import Iterable, Iterator

from poremark import __version__
from poremark.alignment.aligner import READ_PRESET
from poremark.alignment.cigar import LARGE_GAP
from poremark.comparison.pairs import NEGLIGIBLE
from poremark.comparison.reads import BY_ERRORS
from poremark.comparison.sample import Comparisons
from poremark.formats.results import PLAIN, Summary
from poremark.report.study import Study
from poremark.report.wording import counted, listed
from poremark.scoring.statistics import TAIL

_WORKS = {
    "wick": "Wick RR, Judd LM, Holt KE (2019). Performance of neural network basecalling tools for Oxford Nanopore "
    "sequencing. Genome Biology 20:129. doi:10.1186/s13059-019-1727-y",
    "ferguson": "Ferguson S, McLay T, Andrew RL, Bruhl JJ, Schwessinger B, Borevitz J, Jones A (2022). "
    "Species-specific basecallers improve actual accuracy of nanopore sequencing in plants. Plant Methods. "
    "doi:10.1186/s13007-022-00971-2",
    "minimap2": "Li H (2018). Minimap2: pairwise alignment for nucleotide sequences. Bioinformatics 34:3094–3100.",
    "nextflow": "Di Tommaso P, Chatzou M, Floden EW, Barja PP, Palumbo E, Notredame C (2017). Nextflow enables "
    "reproducible computational workflows. Nature Biotechnology 35:316–319.",
    "abpoa": "Gao Y, Liu Y, Ma Y, Liu B, Wang Y, Xing Y (2021). abPOA: an SIMD-based C library for fast partial order "
    "alignment using adaptive band. Bioinformatics 37:2209–2211.",
    "racon": "Vaser R, Sović I, Nagarajan N, Šikić M (2017). Fast and accurate de novo genome assembly from long "
    "uncorrected reads. Genome Research 27:737–746.",
    "nanopolish": "Loman NJ, Quick J, Simpson JT (2015). A complete bacterial genome assembled de novo using only "
    "nanopore sequencing data. Nature Methods 12:733–735.",
    "medaka": "Oxford Nanopore Technologies. Medaka. github.com/nanoporetech/medaka",
    "hifiasm": "Cheng H, Concepcion GT, Feng X, Zhang H, Li H (2021). Haplotype-resolved de novo assembly using phased "
    "assembly graphs with hifiasm. Nature Methods 18:170–175.",
    "skesa": "Souvorov A, Agarwala R, Lipman DJ (2018). SKESA: strategic k-mer extension for scrupulous assemblies. "
    "Genome Biology 19:153.",
    "unicycler": "Wick RR, Judd LM, Gorrie CL, Holt KE (2017). Unicycler: resolving bacterial genome assemblies from "
    "short and long sequencing reads. PLoS Computational Biology 13:e1005595.",
    "intervals": "Fay MP, Feuer EJ (1997). Confidence intervals for directly standardized rates: a method based on the "
    "gamma distribution. Statistics in Medicine 16:791–801.",
}


def _all(names: Iterable[object]) -> str:
    distinct = sorted({str(name) for name in names if name is not None})
    return listed(distinct, len(distinct))


class Methods:
    """`text` cites `references` by number."""

    def __init__(self, study: Study, samples: Comparisons) -> None:
        self._study, self._samples = study, list(samples.values())
        self.references: list[str] = []
        parts = (self._inputs(), self._training(), self._reads(), self._assemblies(), self._statistics())
        self.text = " ".join(sentence for part in parts for sentence in part)

    def _cite(self, work: str) -> str:
        if not (reference := _WORKS.get(work.lower())):
            return ""
        self.references += [reference] * (reference not in self.references)
        return f" [{self.references.index(reference) + 1}]"

    def _setting(self, name: str) -> set[object]:
        return {run["settings"].get(name) for run in self._study.runs} - {None}

    def _inputs(self) -> Iterator[str]:
        study = self._study
        versions = _all(result.summary["poremark_version"] for result in study.results) or __version__
        nextflow = _all(run["nextflow_version"] for run in study.runs)
        engine = f", run with Nextflow {nextflow}{self._cite('nextflow')}" if nextflow else ""
        samples = counted(len(study.samples), "sample")
        yield f"Basecalling accuracy was assessed on {samples} with poremark {versions}{engine}."
        if study.simulated_samples:
            yield f"The signal of {_all(study.simulated_samples)} was simulated."
        for truth in (result.summary for result in study.of("truth")):
            tool = f"{truth['assembler']} {truth['version']}{self._cite(truth['assembler'])}"
            yield f"The reference for {_all(truth['samples'])} was assembled with {tool}."
        called = {r.basecaller: r.summary["speed"] for r in study.of("reads", "duplex") if r.summary["speed"]}
        if called:
            described = (
                f"{name} ({speed['tool']} {speed['version']}{', model ' + speed['model'] if speed['model'] else ''})"
                for name, speed in called.items()
            )
            yield f"Signal was basecalled with {_all(described)}."
        if given := {result.basecaller for result in study.of("reads")} - called.keys():
            yield f"The calls of {_all(given)} were supplied as files."
        for selection in (result.summary for result in study.of("selection")):
            if selection["min_aligned_length"]:
                caller = f", as called by {selection['selected_with']}" if selection["selected_with"] else ""
                yield (
                    f"For {selection['sample']}, test reads needed an alignment of {selection['min_aligned_length']:,} "
                    f"bases or more{caller}."
                )

    def _training(self) -> Iterator[str]:
        for model in (result.summary for result in self._study.of("training")):
            settings = model["settings"]
            origin = (
                f"fine-tuned from {model['parent']}"
                if model["parent"]
                else f"trained from scratch at size {model['size']}"
            )
            source = f" from {_all(model['funnels'])}" if model["funnels"] else ""
            subsets = f" on each of {settings['subsets']} successive subsets" if settings["subsets"] > 1 else ""
            yield (
                f"The model {model['basecaller']} was {origin} with a CTC-CRF loss on {model['training_chunks']:,} "
                f"signal chunks{source} (up to {settings['epochs']:g} epochs{subsets}, batch size "
                f"{settings['batch_size']}, peak learning rate {settings['learning_rate']:g}, seed "
                f"{settings['seed']}); {model['validation_chunks']:,} validation chunks chose the checkpoint and "
                "refitted its quality scores."
            )
            if not model.get("exported", True):
                yield "It did not improve on the validation chunks, and was discarded."
            elif model.get("trained_share", 1) < 1:
                yield f"Its weights lie {model['trained_share']:.0%} of the way from its parent to that checkpoint."
        for selection in (result.summary for result in self._study.of("selection")):
            if checked := [m["basecaller"] for m in selection.get("trained_models", []) if m["has_record"]]:
                yield (
                    f"For {selection['sample']}, reads and sequence that {_all(checked)} or any ancestor had been "
                    "trained or calibrated on were left out for every basecaller."
                )
            if selection["role"] == "both":
                yield (
                    f"For {selection['sample']}, {selection['tested_bases']:,} of {selection['reference']['bases']:,} "
                    "reference bases were held out from training, and every basecaller was scored on the reads that "
                    "lie wholly within them."
                )

    def _reads(self) -> Iterator[str]:
        if not self._study.of("reads", "duplex"):
            return
        version = _all(result.summary["minimap2_version"] for result in self._study.of("reads", "duplex"))
        yield (
            f"Reads were aligned to the reference with minimap2 {version}{self._cite('minimap2')} (preset "
            f"{READ_PRESET}). Read identity follows Wick et al.{self._cite('wick')}: "
            "matches over alignment columns, averaged over the "
            "aligned bases of a read, and zero for a read that was missing, empty or less than half aligned. Mean "
            f"accuracy, after Ferguson et al.{self._cite('ferguson')}, is the mean over reads with an alignment of "
            "matches over the columns of the primary alignment."
        )
        if any(result.summary.get("reads_added_as_missing") for result in self._study.of("reads")):
            yield "Call sets that lacked some reads were evaluated over the union of the sample's reads."
        if self._study.of("duplex"):
            yield "Duplex calls were scored apart from simplex calls."

    def _assemblies(self) -> Iterator[str]:
        study = self._study
        if not study.assemblies(stage=None):
            return
        if "windows" in self._setting("consensus"):
            yield (
                "Consensus sequences were built from read sequence alone, in windows placed on the reference, by "
                f"partial-order alignment{self._cite('abpoa')} and refinement under a pair hidden Markov model (depth "
                f"at least {_all(self._setting('consensus_min_depth'))}, using at most "
                f"{_all(self._setting('consensus_max_depth'))} reads)."
            )
        if study.assemblies(stage=PLAIN):
            yield "A plain consensus, in which every read votes alike, was built from the same windows."
        if "wick" in self._setting("consensus"):
            yield (
                f"Consensus sequences were built after Wick et al.{self._cite('wick')}, from "
                f"{_all(self._setting('wick_repeats'))} shuffled repeats of read tiling and Racon{self._cite('racon')}."
            )
        polishers = [result.summary for result in study.of("polishing") if result.summary["version"]]
        for name in sorted({summary["polisher"] for summary in polishers}):
            own = [summary for summary in polishers if summary["polisher"] == name]
            models, rounds = _all(s["model"] for s in own), max(s["rounds"] for s in own)
            yield (
                f"They were polished with {name.capitalize()} {_all(s['version'] for s in own)}{self._cite(name)} "
                f"({f'model {models}; ' if models else ''}{'up to ' * (rounds > 1)}{counted(rounds, 'round')})."
            )
        yield (
            f"Assemblies were aligned to the reference with minimap2{self._cite('minimap2')} and their errors classed "
            f"as by Wick et al.{self._cite('wick')}. Consensus Q counts substitutions and gaps under {LARGE_GAP} bases "
            f"over the covered reference, with a 95% gamma interval{self._cite('intervals')} that treats neighbouring "
            "errors as one event."
        )

    def _statistics(self) -> Iterator[str]:
        read_pairs = [pair for sample in self._samples for pair in sample.reads.ranking.pairs]
        assembly_pairs = [pair for sample in self._samples for pair in sample.assemblies.ranking.pairs]
        if read_pairs:
            yield from self._read_comparison()
        if assembly_pairs:
            kinds = _all(
                "plain consensus" if s.judged_plain else "consensus"
                for s in self._samples
                if s.assemblies.ranking.pairs
            )
            yield (
                f"Assemblies were compared by the errors of the {kinds} on the reference bases that both covered. "
                f"A gap of {LARGE_GAP} bases or more counted as {LARGE_GAP} errors, unless every basecaller shared it."
            )
        if strains := [sample.name for sample in self._samples if sample.assemblies.strain_differences]:
            yield f"For {_all(strains)}, sites where every assembly differed from the reference were left out."
        if read_pairs or assembly_pairs:
            yield (
                "Ratios of errors have 95% score intervals, with reads or windows of the genome as the paired units. "
                f"A basecaller was recommended if, against every other, the interval left out equality and it made at "
                f"least {NEGLIGIBLE:.0%} fewer errors; two were equivalent if the interval lay within {NEGLIGIBLE:.0%}."
            )
        if any(pair.tail < TAIL for pair in [*read_pairs, *assembly_pairs]):
            yield "Where none beat all the others, intervals were Bonferroni-corrected for all pairs of basecallers."

    def _read_comparison(self) -> Iterator[str]:
        if any(sample.reads.reads.has_stretches and sample.reads.ranking.pairs for sample in self._samples):
            yield (
                "Read errors (substituted, inserted and deleted bases) were counted on the stretches of each read that "
                "both basecallers aligned, less 10 to 30 bases at each end, and yield was compared separately as "
                f"aligned reference bases. A gap of {LARGE_GAP} bases or more that only one had counted as {LARGE_GAP} "
                "errors. Where one set of calls had been filtered by quality, reads near its threshold were left out."
            )
        if older := [sample.name for sample in self._samples if not sample.reads.reads.has_stretches]:
            yield f"For {_all(older)}, errors were counted over whole reads that both aligned about equally far."
        yield "Reads that no basecaller placed on the reference were left out of comparisons."
        if self._study.headline != BY_ERRORS:
            measure = {
                "median": "median of per-read differences in identity, with its order-statistic interval",
                "mean": "mean of per-read differences in accuracy, with its normal interval",
            }
            yield f"For reads, basecallers were ranked and judged by the {measure[self._study.headline]}."


def provenance(study: Study) -> Summary:
    """Rows of versions, checksums and hardware, each distinct row once."""
    speed_fields = ("tool", "version", "model", "model_sha256", "precision", "hardware", "threads")
    options = {row["name"]: row for run in study.runs for row in run["basecallers"]}
    tables = {
        "basecallers": [
            {
                "basecaller": result.basecaller,
                **{field: speed.get(field) for field in speed_fields},
                "arguments": " ".join(options.get(result.basecaller, {}).get("args") or []) or None,
                "container": options.get(result.basecaller, {}).get("container"),
            }
            for result in study.of("reads", "duplex")
            if (speed := result.summary["speed"])
        ],
        "trained_models": [
            {
                field: result.summary.get(field)
                for field in ("basecaller", "model_sha256", "parent", "parent_sha256", "chunks_sha256", "hardware")
            }
            | {"seed": result.summary["settings"]["seed"]}
            for result in study.of("training")
        ],
        "polishers": [
            {field: result.summary[field] for field in ("basecaller", "polisher", "version", "model", "rounds")}
            for result in study.of("polishing")
        ],
        "samples": [
            {
                "sample": result.sample,
                "reference_sha256": result.summary["reference"]["sha256"],
                "read_set_sha256": result.summary["read_set_sha256"],
                "poremark_version": result.summary["poremark_version"],
            }
            for result in study.of("reads")
        ],
    }
    return {name: list({str(row): row for row in rows}.values()) for name, rows in tables.items() if rows}
