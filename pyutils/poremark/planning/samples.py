"""The samples of a run, with the genomes that they are scored against and the signal that they come from."""

import re
from collections.abc import Iterable, Sequence

from poremark.formats.barcode_tags import UNCLASSIFIED, barcode_name
from poremark.planning.jobs import Assembly, Basecaller, CallSet, Role, Sample, Source, Truth
from poremark.planning.problems import Origin, Problems, suggestion
from poremark.planning.rows import SampleRow
from poremark.planning.settings import Settings, split_list
from poremark.planning.settling import plan_settling
from poremark.planning.study import Study
from poremark.reads.kits import builtin_kits, kit_name
from poremark.support.naming import identifier
from poremark.support.seeding import stable_hash

_TRUTH_COLUMNS = ("reference", "hifi", "illumina_1", "illumina_2", "nanopore")
_NOTHING_TO_SCORE = "nothing to score: give signal and basecallers or --models, or calls or assemblies made elsewhere"
_PAIRS = ["illumina_1", "illumina_2"]


def plan_samples(
    settings: Settings,
    study: Study,
    calls: Sequence[CallSet],
    assemblies: Sequence[Assembly],
    first: Basecaller | None,
    problems: Problems,
) -> tuple[list[Truth], list[Source], list[Sample]]:
    """Samples that share a genome or signal share one truth or source. Without training, `train` rows are skipped."""
    problems.require_distinct([(row.sample, origin) for row, origin in study.samples], "sample", "name")
    group_spelling = {row.group.casefold(): row.group for row, _ in reversed(study.samples) if row.group}
    with_calls, with_assemblies = {job.sample for job in calls}, {job.sample for job in assemblies}
    truths: dict[str, Truth] = {}
    sources: dict[str, Source] = {}
    samples = []
    for row, origin in study.samples:
        role, sample_id = _role(row, settings), identifier(row.sample)
        has_reads = sample_id in with_calls or bool(row.signal and study.basecallers)
        if role != "train" and not has_reads and sample_id not in with_assemblies:
            problems.add_mismatch(origin.at("signal"), _NOTHING_TO_SCORE)
        _check_signal(row, origin, role, has_reads, settings, problems)
        truth, source = _truth(row, origin, role, problems), _source(row, origin, first, problems)
        sample = Sample(
            id=sample_id,
            name=row.sample,
            role=role,
            group=row.group and group_spelling[row.group.casefold()],
            truth=truth.id,
            mask=row.mask and problems.expect_path(origin, "mask", row.mask),
            source=source.id if source and has_reads else None,
            barcode=barcode_name(row.barcode) if row.barcode and (row.kit or row.barcodes) else None,
            has_reads=has_reads,
        )
        if role == "train" and not settings.train:
            continue
        sample.settling = plan_settling(row, origin, sample, sample_id in with_calls, first, problems)
        samples.append(sample)
        truths.setdefault(truth.id, truth).samples.append(sample.name)
        if source and has_reads:
            source = sources.setdefault(source.id, source)
            if sample.barcode and row.barcode:
                source.barcodes = sorted({*source.barcodes, sample.barcode})
                source.typed_barcodes = sorted({*source.typed_barcodes, row.barcode})
    if study.samples and all(sample.role == "train" for sample in samples):
        problems.add_mismatch("--input", "no sample has the role test or both, so nothing would be scored")
    return list(truths.values()), list(sources.values()), samples


def _role(row: SampleRow, settings: Settings) -> Role:
    role = row.role or ("both" if row.signal else "test")
    return "test" if role == "both" and not settings.train else role


def _check_signal(
    row: SampleRow, origin: Origin, role: Role, has_reads: bool, settings: Settings, problems: Problems
) -> None:
    if row.signal:
        return
    if role != "test" and settings.train:
        problems.add(origin.at("signal"), f"a sample of role {role} needs signal")
    if "nanopolish" in split_list(settings.polish) and has_reads and role != "train":
        problems.add(origin.at("signal"), "Nanopolish needs the signal")


def _truth(row: SampleRow, origin: Origin, role: Role, problems: Problems) -> Truth:
    columns = [column for column in _TRUTH_COLUMNS if getattr(row, column)]
    files = {column: problems.expect_path(origin, column, getattr(row, column)) for column in columns}
    if columns == _PAIRS and role != "train":
        problems.add(
            origin.at("role"), "a truth from Illumina reads alone breaks at repeats, so the role must be train"
        )
    elif columns not in ([], ["reference"], ["hifi"], _PAIRS, [*_PAIRS, "nanopore"]):
        problems.add(
            origin.at("reference"),
            "give at most one truth: a reference; hifi; or illumina_1 and illumina_2, maybe with nanopore",
        )
    if row.annotation:
        files["annotation"] = problems.expect_path(origin, "annotation", row.annotation)
        if not row.reference:
            problems.add(origin.at("annotation"), "needs the reference whose genes it lists")
    sources = list(files.values()) or [row.sample]
    return Truth.model_validate({"id": _named_after(sources[0], sources), **files})


def _source(row: SampleRow, origin: Origin, first: Basecaller | None, problems: Problems) -> Source | None:
    if (row.kit or row.barcodes) and not row.barcode:
        problems.add(origin.at("barcode"), "is empty, but the row says how to demultiplex")
    if not row.signal:
        if row.kit or row.barcodes:
            column = "kit" if row.kit else "barcodes"
            problems.add(origin.at(column), "is for signal; calls made elsewhere must state their own barcodes")
        return None
    source = Source(id="", signal=origin.resolve(row.signal))
    if row.barcodes:
        source.table = problems.expect_path(origin, "barcodes", row.barcodes, "any")
    elif row.kit:
        source.kit, source.kit_file = _kit(row.kit, row.barcode and barcode_name(row.barcode), origin, problems)
        if not first:
            problems.add_mismatch(origin.at("kit"), "demultiplexing needs a simplex basecaller")
    elif row.barcode:
        # MinKNOW names a folder after the barcode's alias, if it has one.
        source.folder = list(dict.fromkeys([row.barcode, barcode_name(row.barcode)]))
    problems.expect_path(origin, "signal", row.signal, "signal", source.folder)
    folder = source.folder[0] if source.folder else None
    source.id = _named_after(source.signal, (source.signal, source.kit, source.kit_file, source.table, folder))
    return source


def _kit(text: str, barcode: str | None, origin: Origin, problems: Problems) -> tuple[str, str | None]:
    """The kit's name, and its file if it is the user's own."""
    if name := kit_name(text):
        if barcode and barcode not in (*builtin_kits()[name].barcodes, UNCLASSIFIED):
            problems.add(origin.at("barcode"), f"{name} has no {barcode}")
        return name, None
    if re.search(r"\.f(ast|n)?a(\.gz)?$", text, re.IGNORECASE):
        return "custom", problems.expect_path(origin, "kit", text)
    problems.add(
        origin.at("kit"), f"'{text}' is neither a known kit nor a FASTA file{suggestion(text, builtin_kits())}"
    )
    return "custom", None


def _named_after(path: str, distinctions: Iterable[str | None]) -> str:
    stem = re.sub(r"[^A-Za-z0-9]+", "_", path.rstrip("/").rpartition("/")[2].split(".")[0]).strip("_")
    return f"{stem[:30] or 'input'}_{stable_hash(*distinctions) % 16**8:08x}"
