"""Where in the genome the assemblies go wrong, down to the single error."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate

import numpy as np
import pandas as pd

from poremark.formats.bed import read_bed
from poremark.formats.results import Summary
from poremark.formats.summaries import AssemblyScores, Selection
from poremark.report.error_sites import SAME_ASSEMBLY, SITES, error_rows, placed_errors, rows_for_each
from poremark.report.figures import Figure, Link, Listing, Measure, Ridges
from poremark.report.section import Section, Tables
from poremark.report.strand_reads import REACH, strand_reads
from poremark.report.study import LABELS, Study, joined, row_of, stacked

_GENOME_BINS = 120
# A bin with under this share of the fullest one's bases would turn a single error into a peak.
_LEAST_FILLED = 0.1
_LISTED_SITES = 24_000


class Sites(Section):
    title = "Sites"

    def tables(self) -> Tables:
        study, most = self.study, self._most_rows
        lengths = {name: _contig_lengths(study, name, windows) for name, windows in self._windows.items()}
        by_basecaller: dict[tuple[str, str], list[AssemblyScores]] = {}
        for scores in self._listed:
            by_basecaller.setdefault((scores.sample, scores.basecaller), []).append(scores)
        return {
            "errors_along_genome": joined(
                _along_genome(study, name, own, lengths[name]) for name, own in self._windows.items()
            ),
            "held_out_regions": pd.DataFrame(row for selection in study.of(Selection) for row in _held_out(selection)),
            "listed_errors": joined(
                study.map(lambda own: _listed_errors(study, own, most, lengths[own[0].sample]), by_basecaller.values())
            ),
            "error_files": pd.DataFrame(
                row_of(scores, "errors") | {"assembly": scores.kind, "file": f"{study.locations.of(scores)}/errors.tsv"}
                for scores in self._listed
            ),
        }

    def figures(self) -> list[Figure]:
        most = self._most_rows
        cut = any(error_rows(scores) > most for scores in self._listed)
        return [
            Ridges(
                id="along-genome",
                title="Errors along the genome",
                guide="A peak in every row points to the reference or the sample. Where a row has no baseline, little "
                f"or nothing was scored. Errors are those of the {self.study.featured_kinds}.",
                table="errors_along_genome",
                wide=True,
                track=True,
                bands="held_out_regions",
                x=Measure("start", "Position, with contigs end to end from the longest", "amount"),
                y=Measure("errors_per_mb", "errors per Mb", "count"),
                link=Link(SITES, SAME_ASSEMBLY, span="genome_position"),
            ),
            Listing(
                id=SITES,
                title="The errors, one by one",
                guide="The wrong base is in capitals. The last columns count the reads of each strand that "
                "have an error "
                f"within {REACH} bases; errors on one strand alone often mean a methylated base. The motifs CpG, "
                "CHG and CHH often match by chance."
                + f" Up to {most:,} errors of each assembly are here, spread evenly over the genome."
                * cut,
                table="listed_errors",
                wide=True,
                searchable=True,
                columns=[
                    Measure("basecaller", "Basecaller"),
                    Measure("assembly", "In"),
                    Measure("contig", "Contig"),
                    Measure("position", "Position", "count"),
                    Measure("context", "Context", "sequence"),
                    Measure("change", "Error"),
                    Measure("error_class", "Class"),
                    Measure("motifs", "Motifs"),
                    Measure("gene", "Gene"),
                    Measure("forward_reads", "Forward reads wrong"),
                    Measure("reverse_reads", "Reverse reads wrong"),
                ],
            ),
            Listing(
                id="error-files",
                title="Files that list every error",
                guide="The paths start from the folder of this report.",
                table="error_files",
                wide=True,
                columns=[
                    Measure("basecaller", "Basecaller"),
                    Measure("assembly", "In"),
                    Measure("errors", "Wrong bases", "count"),
                    Measure("file", "File", "path"),
                ],
            ),
        ]

    @cached_property
    def _listed(self) -> list[AssemblyScores]:
        """The assemblies that decide a verdict, and those that the figures show."""
        study = self.study
        deciding = [s.assemblies.results[name] for s in study.samples.values() for name in s.assemblies.ranking.order]
        return list({scores.folder: scores for scores in (*deciding, *study.featured())}.values())

    @property
    def _most_rows(self) -> int:
        return rows_for_each(list(map(error_rows, self._listed)), _LISTED_SITES)

    @cached_property
    def _windows(self) -> dict[str, pd.DataFrame]:
        tables = {name: stacked(self.study.featured(name), "windows") for name in self.study.samples}
        return {name: table for name, table in tables.items() if len(table)}


def _contig_lengths(study: Study, sample: str, windows: pd.DataFrame) -> dict[str, int]:
    """Where no result states them, they reach to the last window."""
    first = study.featured(sample)[0]
    lengths = (windows.groupby("contig")["start"].max() + first.window).to_dict()
    if first.completeness:
        lengths |= first.table("replicons", "contig", "length").set_index("contig")["length"].to_dict()
    return lengths | next((selection.contig_lengths for selection in study.of(Selection, sample)), {})


def _offsets(lengths: dict[str, int]) -> dict[str, int]:
    """Where each contig starts when they are laid end to end, the longest first."""
    order = sorted(lengths, key=lambda contig: (-lengths[contig], contig))
    return dict(zip(order, accumulate((lengths[contig] for contig in order), initial=0), strict=False))


def _along_genome(study: Study, sample: str, windows: pd.DataFrame, lengths: dict[str, int]) -> pd.DataFrame:
    results = study.featured(sample)
    width = results[0].window * math.ceil(sum(lengths.values()) / results[0].window / _GENOME_BINS)
    position = windows["contig"].map(_offsets(lengths)) + windows["start"]
    binned = windows.assign(position=position, bin=position // width).sort_values("position", kind="stable")
    table = binned.groupby([*LABELS, "bin"]).agg(
        first_contig=("contig", "first"),
        start_in_contig=("start", "first"),
        scored_bases=("scored_bases", "sum"),
        small_errors=("small_errors", "sum"),
    )
    table = table[table["scored_bases"] > 0].reset_index()
    filled = table["scored_bases"] >= _LEAST_FILLED * table["scored_bases"].max()
    return table.drop(columns="bin").assign(
        start=table["bin"] * width,
        end=(table["bin"] + 1) * width,
        errors_per_mb=(1e6 * table["small_errors"] / table["scored_bases"]).round(1).where(filled),
        assembly=table["basecaller"].map({scores.basecaller: scores.kind for scores in results}),
    )


def _held_out(selection: Selection) -> Iterator[Summary]:
    if selection.role == "both":
        offsets = _offsets(selection.contig_lengths)
        for contig, start, end in read_bed([selection.folder / "tested.bed"], selection.contig_lengths):
            place = {"contig": contig, "start_in_contig": start}
            yield {"sample": selection.sample, **place, "start": offsets[contig] + start, "end": offsets[contig] + end}


def _listed_errors(study: Study, results: list[AssemblyScores], most: int, lengths: dict[str, int]) -> pd.DataFrame:
    """Of one basecaller's assemblies of one sample."""
    errors = joined(_spread_errors(scores, most) for scores in results)
    if errors.empty:
        return errors
    contigs, positions = errors["contig"].tolist(), errors["position"].to_numpy(np.int64)
    reads = study.samples[results[0].sample].reads.reads.results.get(results[0].basecaller)
    votes = [[""] * len(errors)] * 2
    if reads and (counts := strand_reads(reads, lengths, contigs, positions - 1)):
        votes = [list(map(_wrong_reads, wrong, depth)) for wrong, depth in zip(*counts, strict=True)]
    return pd.DataFrame(
        {
            **row_of(results[0]),
            "assembly": errors["assembly"],
            "contig": contigs,
            "position": positions,
            "genome_position": errors["contig"].map(_offsets(lengths)) + positions - 1,
            **{column: errors[column] for column in ("context", "kind", "error_class", "motifs")},
            "change": list(map(_change, errors["kind"], errors["ref"], errors["alt"], errors["bases"])),
            "gene": errors.get("gene", ""),
            "forward_reads": votes[0],
            "reverse_reads": votes[1],
        }
    )


def _spread_errors(scores: AssemblyScores, most: int) -> pd.DataFrame:
    errors = placed_errors(scores, ["bases", "context", "error_class", "motifs", *["gene"] * bool(scores.genes)])
    chosen = np.linspace(0, len(errors) - 1, min(most, len(errors))).round().astype(int)
    return errors.iloc[chosen].assign(assembly=scores.kind)


def _wrong_reads(wrong: int, depth: int) -> str:
    return f"{wrong} of {depth}" if depth else ""


def _change(kind: str, ref: str, alt: str, bases: int) -> str:
    if kind == "substitution":
        return f"{ref} → {alt}"
    return f"{f'{bases:,} bases' if bases > 1 else ref or alt} {'lost' if kind == 'deletion' else 'added'}"
