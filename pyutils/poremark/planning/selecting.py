"""Whose calls place each sample's reads on the genome, and which trained models its test reads must keep clear of."""

from collections import defaultdict
from collections.abc import Sequence

from poremark.planning.jobs import Basecaller, CallSet, Lineage, Plan, Sample, Selecting
from poremark.planning.settings import Settings, command_line


def with_lineages(basecallers: Sequence[Basecaller], lineages: Sequence[Lineage]) -> list[Basecaller]:
    """Leaves out a model whose lineage could not be read, since no read is known to be new to it."""
    found = {lineage.basecaller: lineage for lineage in lineages if not lineage.sample}
    trained = {name: lineage.folder for name, lineage in found.items() if lineage.trained}
    kept = [job for job in basecallers if job.id not in found or found[job.id].folder]
    return [job.model_copy(update={"lineage": trained.get(job.id)}) for job in kept]


def plan_selecting(plan: Plan, settings: Settings, first: Basecaller | None, lineages: Sequence[Lineage]) -> None:
    """Fills in each sample's `selecting`, and marks the sources that the first basecaller must call."""
    trained = sorted((one for one in lineages if one.trained), key=lambda one: (one.sample or "", one.basecaller))
    any_record = any(lineage.records for lineage in trained)
    filtered = bool(settings.min_aligned_length or settings.target_depth)
    calls_of = defaultdict(list)
    for calls in plan.calls:
        calls_of[calls.sample].append(calls)
    for sample in (sample for sample in plan.samples if sample.has_reads):
        own_calls = calls_of[sample.id]
        placer = _placer(sample, own_calls, first, settings)
        must_place = sample.role != "test" or filtered
        if must_place and not placer and not plan.problems:
            plan.problems.append(
                f"--{'min_aligned_length' if settings.min_aligned_length else 'target_depth'}: selecting the reads "
                f"of {sample.name} needs a simplex basecaller, or calls made elsewhere"
            )
        known = [one for one in trained if one.sample in (None, sample.id)]
        names = {job.id: job.name for job in plan.basecallers} | {calls.id: calls.name for calls in own_calls}
        placer = placer if must_place or (any_record and sample.source) else None
        call_sets = [] if sample.source else own_calls
        sample.selecting = Selecting(
            placed_by="calls" if isinstance(placer, CallSet) else "basecaller" if placer else None,
            placing_calls=placer.id if isinstance(placer, CallSet) else None,
            call_sets=[calls.id for calls in call_sets],
            lineages=[lineage.folder for lineage in known if lineage.folder],
            options=command_line(
                sample=sample.name,
                role=sample.role,
                placed_by=placer and placer.name,
                call_set_name=[calls.name for calls in call_sets],
                model_name=[names[lineage.basecaller] for lineage in known],
                # In a run without any signal, a model can only have been given for the sake of its record.
                only_makers=bool(known and plan.sources and not sample.source),
            ),
        )
    # Calls without signal are traced only when their reads are chosen. If none is trained, all the genome is tested.
    held_out = {one.id for one in plan.samples if one.selecting.lineages or one.selecting.call_sets}
    for assembly in plan.assemblies:
        assembly.tested_only = assembly.sample in held_out
    placed = {
        sample.source for sample in plan.samples if "basecaller" in (sample.selecting.placed_by, sample.settling.first)
    }
    for source in plan.sources:
        source.called_first = bool(source.kit) or source.id in placed


def _placer(
    sample: Sample, own_calls: Sequence[CallSet], first: Basecaller | None, settings: Settings
) -> Basecaller | CallSet | None:
    """The calls that the user named, or else the first basecaller if there is signal, or else the first calls."""
    wanted = (settings.select_with or "").casefold()
    named = [calls for calls in own_calls if calls.name.casefold() == wanted]
    if sample.source and first and not named:
        return first
    return next(iter(named or own_calls), None)
