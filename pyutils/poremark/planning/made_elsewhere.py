"""The calls and assemblies that the user made, from the rows of the calls sheet."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence

from poremark.formats.reference import TRUSTED
from poremark.planning.jobs import Assembly, CallSet
from poremark.planning.problems import Origin, Problems, suggestion
from poremark.planning.rows import CallsRow, SampleRow
from poremark.planning.settings import command_line
from poremark.planning.study import Study
from poremark.support.naming import assembly_labels, identifier

Rows = list[tuple[CallsRow, Origin]]


def plan_made_elsewhere(
    study: Study, matches: Mapping[str, Sequence[str]], problems: Problems
) -> tuple[list[CallSet], list[Assembly]]:
    """A basecaller may have several rows for a sample: one with reads, and any number with assemblies."""
    with_reads = [(f"{row.sample}\n{row.name}", origin) for row, origin in study.calls if row.reads]
    problems.require_distinct(with_reads, "name", "sample and name")
    samples = {row.sample.casefold(): row for row, _ in study.samples}
    run_here = {row.name.casefold() for row, _ in study.basecallers}
    calls, assemblies = [], []
    grouped = _by_sample_and_basecaller(study, problems)
    paths: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for (sample_key, name), rows in grouped.items():
        paths[sample_key][name] = _assembly_paths(rows, matches, problems)
    _require_own_files(study, grouped, paths, problems)
    labels = {sample_key: assembly_labels(sample_key, own) for sample_key, own in paths.items()}
    for (sample_key, name), rows in grouped.items():
        sample = samples[sample_key]
        job = {"sample": identifier(sample.sample), "id": identifier(name), "name": name}
        cost = command_line(**{column: _first(rows, column) for column in ("hours", "hardware")})
        for row, origin in rows:
            if row.hours and row.hours != _first(rows, "hours"):
                problems.add(origin.at("hours"), f"differs from an earlier row of '{name}'; state the total once")
            if row.reads:
                if sample.signal and name.casefold() in run_here:
                    problems.add(origin.at("name"), f"'{name}' is also the name of a basecaller that calls this sample")
                reads = problems.expect_path(origin, "reads", row.reads, "any")
                calls.append(CallSet(**job, reads=reads, barcode=_barcode(row, sample), options=cost))
        for path, label in zip(paths[sample_key][name], labels[sample_key][name], strict=True):
            options = "" if _first(rows, "reads") else cost
            assemblies.append(Assembly.model_validate(job | {"label": label, "path": path, "options": options}))
    return calls, assemblies


def _by_sample_and_basecaller(study: Study, problems: Problems) -> dict[tuple[str, str], Rows]:
    """Names that differ only in letter case are one basecaller, spelt as it was first."""
    samples = {row.sample.casefold(): row.sample for row, _ in study.samples}
    spelling = {row.name.casefold(): row.name for row, _ in reversed(study.named_rows)}
    grouped = defaultdict(list)
    for row, origin in study.calls:
        if not (row.reads or row.assembly):
            problems.add(origin.at("reads"), "is empty; give reads, an assembly, or both")
        elif row.sample.casefold() in samples:
            grouped[row.sample.casefold(), spelling[row.name.casefold()]].append((row, origin))
        else:
            hint = suggestion(row.sample, samples.values())
            problems.add_mismatch(origin.at("sample"), f"there is no sample '{row.sample}'{hint}")
    return grouped


def _require_own_files(
    study: Study,
    grouped: Mapping[tuple[str, str], Rows],
    paths: Mapping[str, Mapping[str, Sequence[str]]],
    problems: Problems,
) -> None:
    """An assembly that is the trusted reference would win, and one that two basecallers share would tie."""
    for row, origin in study.samples:
        taken: dict[str, str] = {}
        if row.reference and row.truth in (None, TRUSTED):
            taken[posixpath.normpath(origin.resolve(row.reference))] = (
                "is also the trusted reference, so it could have no errors; give another reference, leave this "
                "assembly out, or give the reads and set truth to 'own'"
            )
        for name, own in paths.get(row.sample.casefold(), {}).items():
            where = next((at for call, at in grouped[row.sample.casefold(), name] if call.assembly), origin)
            for path in own:
                if reason := taken.get(posixpath.normpath(path)):
                    problems.add(where.at("assembly"), f"{path} {reason}")
            taken |= dict.fromkeys(map(posixpath.normpath, own), f"is also an assembly of '{name}'; give each its own")


def _first(rows: Rows, column: str) -> object:
    return next(filter(None, (getattr(row, column) for row, _ in rows)), None)


def _barcode(row: CallsRow, sample: SampleRow) -> str | None:
    """A sample's signal already says which reads are its own."""
    return row.barcode or (None if sample.signal else sample.barcode)


def _assembly_paths(rows: Rows, matches: Mapping[str, Sequence[str]], problems: Problems) -> list[str]:
    """A pattern stands for itself until Nextflow has found its `matches`."""
    paths: list[str] = []
    for row, origin in rows:
        if row.assembly:
            is_pattern = any(letter in row.assembly for letter in "*?[{")
            address = problems.expect_path(origin, "assembly", row.assembly, "pattern" if is_pattern else "file")
            paths += matches.get(address, [address])
    return list(dict.fromkeys(paths))
