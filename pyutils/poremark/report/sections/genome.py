"""Where in the genome the assemblies go wrong."""

import math
from collections.abc import Iterator
from itertools import accumulate

import pandas as pd

from poremark.formats.bed import read_bed
from poremark.formats.results import Summary
from poremark.formats.summaries import Selection
from poremark.report.figures import Figure, Measure, Ridges
from poremark.report.findings import ASSEMBLIES
from poremark.report.section import Section, Tables
from poremark.report.study import LABELS, Study, joined, stacked

_GENOME_BINS = 120


class AlongGenome(Section):
    title = ASSEMBLIES

    def tables(self) -> Tables:
        study = self.study
        return {
            "errors_along_genome": joined(_along_genome(study, sample) for sample in study.samples),
            "held_out_regions": pd.DataFrame(row for selection in study.of(Selection) for row in _held_out(selection)),
        }

    def figures(self) -> list[Figure]:
        return [
            Ridges(
                id="along-genome",
                title="Errors along the genome",
                guide="A peak in every row points to the truth or the sample. Shading was held out from training; "
                "without a baseline, nothing was scored.",
                table="errors_along_genome",
                wide=True,
                track=True,
                bands="held_out_regions",
                x=Measure("start", "Position, with contigs end to end from the longest", "amount"),
                y=Measure("small_errors"),
            ),
        ]


def _offsets(lengths: dict[str, int]) -> dict[str, int]:
    """Where each contig starts when they are laid end to end, the longest first."""
    order = sorted(lengths, key=lambda contig: (-lengths[contig], contig))
    return dict(zip(order, accumulate((lengths[contig] for contig in order), initial=0), strict=False))


def _along_genome(study: Study, sample: str) -> pd.DataFrame:
    results = study.assemblies(sample)
    windows = stacked(results, "windows")
    if windows.empty:
        return windows
    size = results[0].window
    selections = study.of(Selection, sample)
    seen = (windows.groupby("contig")["start"].max() + size).to_dict()
    lengths = seen | (selections[0].contig_lengths if selections else {})
    width = size * math.ceil(sum(lengths.values()) / size / _GENOME_BINS)
    position = windows["contig"].map(_offsets(lengths)) + windows["start"]
    binned = windows.assign(position=position, bin=position // width).sort_values("position", kind="stable")
    table = binned.groupby([*LABELS, "bin"]).agg(
        first_contig=("contig", "first"),
        start_in_contig=("start", "first"),
        scored_bases=("scored_bases", "sum"),
        small_errors=("small_errors", "sum"),
    )
    table = table.reset_index()
    table = table.assign(start=table["bin"] * width, end=(table["bin"] + 1) * width).drop(columns="bin")
    return table[table["scored_bases"] > 0]


def _held_out(selection: Selection) -> Iterator[Summary]:
    if selection.role == "both":
        lengths = selection.contig_lengths
        offsets = _offsets(lengths)
        for contig, start, end in read_bed([selection.folder / "tested.bed"], lengths):
            place = {"contig": contig, "start_in_contig": start}
            yield {"sample": selection.sample, **place, "start": offsets[contig] + start, "end": offsets[contig] + end}
