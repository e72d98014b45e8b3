"""When each sample's truth is built from its calls, or its reference checked against them."""

from poremark.formats.reference import TRUSTED
from poremark.planning.jobs import Basecaller, Sample, Settling
from poremark.planning.problems import Origin, Problems
from poremark.planning.rows import SampleRow
from poremark.planning.settings import command_line


def plan_settling(
    row: SampleRow, origin: Origin, sample: Sample, has_calls: bool, first: Basecaller | None, problems: Problems
) -> Settling:
    """A genome that is assembled from other kinds of reads owes nothing to the calls, and needs neither step."""
    if row.truth and not row.reference:
        problems.add(origin.at("truth"), "says what the reference is, but there is none; give one, or leave this out")
    if row.hifi or row.illumina_1 or row.illumina_2 or row.nanopore:
        return Settling()
    is_trusted = bool(row.reference) and row.truth in (None, TRUSTED)
    if row.mask and not row.reference:
        problems.add(origin.at("mask"), "needs the reference whose stretches it lists")
    if not row.reference:
        problems.notes.append(f"{row.sample}: has no reference, so its truth is assembled from its reads")
    if row.annotation and row.reference and not is_trusted:
        problems.notes.append(f"{row.sample}: its truth is built from its reads, so its genes are found afresh")
    if not is_trusted and not has_calls and not (sample.source and first):
        problems.add_mismatch(
            origin.at("truth" if row.reference else "reference"),
            "without a trusted reference, the truth is built from simplex calls; give those, or such a reference",
        )
    needed_first = not is_trusted or sample.role != "test" or not sample.source
    return Settling(
        first=None if not needed_first else "basecaller" if sample.source and first else "calls" if has_calls else None,
        last=bool(sample.source) and sample.role != "train",
        options=command_line(sample=sample.name, truth=row.truth),
    )
