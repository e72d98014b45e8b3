"""`poremark-check`: from parameters and sheets to `plan.json`, the list of problems or of work for Nextflow."""

import platform
import re
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

from poremark import __version__
from poremark.planning.basecallers import choose_first_basecaller, plan_basecallers
from poremark.planning.groups import plan_groups, plan_training
from poremark.planning.jobs import Plan
from poremark.planning.made_elsewhere import plan_made_elsewhere
from poremark.planning.problems import Problems
from poremark.planning.request import Request, read_settings
from poremark.planning.samples import plan_samples
from poremark.planning.selecting import plan_selecting, with_lineages
from poremark.planning.study import read_study
from poremark.planning.tools import read_tools
from poremark.support.outputs import atomic_file


def write_plan(request_path: Path, sheets: Mapping[str, Path], tool_tables: Sequence[Path], output: Path) -> None:
    plan = make_plan(Request.model_validate_json(request_path.read_bytes()), sheets, tool_tables)
    with atomic_file(output) as partial:
        partial.write_text(plan.model_dump_json(indent=1), encoding="utf-8")


def make_plan(request: Request, sheets: Mapping[str, Path], tool_tables: Sequence[Path]) -> Plan:
    """Checks everything that can be checked without the user's data files, and reports all the problems at once."""
    problems = Problems(list(request.problems))
    if request.version != __version__:
        problems.add("poremark", f"the pipeline is version {request.version}, but its tasks find version {__version__}")
    settings = read_settings(request, problems)
    study = read_study(settings, request, sheets, problems)
    tools = read_tools(tool_tables, problems)
    problems.finish_reading()

    basecallers = plan_basecallers(settings, study, tools, problems)
    calls, assemblies = plan_made_elsewhere(study, request.matches, problems)
    first = choose_first_basecaller(settings, basecallers, calls, problems)
    truths, sources, samples = plan_samples(settings, study, calls, assemblies, first, problems)
    groups = plan_groups(settings, study, samples, first, problems)
    tested = {sample.id for sample in samples if sample.role != "train"}
    plan = Plan(
        problems=problems.messages,
        notes=problems.notes,
        paths=problems.paths,
        settings=settings.as_reported(),
        options=settings.options_by_stage(),
        versions=_versions(),
        truths=truths,
        sources=sources,
        samples=samples,
        basecallers=with_lineages(basecallers, request.lineages),
        first_basecaller=first.id if first else None,
        calls=[job for job in calls if job.sample in tested],
        assemblies=[job for job in assemblies if job.sample in tested],
        groups=groups,
        training=plan_training(settings, samples, groups, first),
        release_dates={row.name: row.release_date for row, _ in study.named_rows if row.release_date},
    )
    plan_selecting(plan, settings, first, request.lineages)
    return plan


def _versions() -> dict[str, str]:
    """Those of Python and of the packages that poremark always needs."""
    needed = [re.split(r"[^\w.-]", line)[0] for line in metadata.requires("poremark") or () if "extra" not in line]
    packages = {name: metadata.version(name) for name in needed}
    return {"poremark": __version__, "python": platform.python_version(), **packages}
