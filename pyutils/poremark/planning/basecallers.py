"""The basecallers of a run, and which of them goes first."""

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import pairwise

from poremark.model.download import STARTER, is_official_name
from poremark.planning.jobs import Basecaller, CallSet
from poremark.planning.problems import Origin, Problems, suggestion
from poremark.planning.rows import ENGINE, BasecallerRow
from poremark.planning.settings import Settings
from poremark.planning.study import Study
from poremark.planning.tools import Tool
from poremark.support.naming import identifier

_ENGINE_OPTIONS = ("--chunk-size", "--overlap", "--float32", "--device", "--backend")
_LEAVES_THE_TASK = re.compile(r"(^(-\w)?|[=,])(/|\.\.(/|$))|/\.\.(/|$)")


def plan_basecallers(
    settings: Settings, study: Study, tools: Mapping[str, Tool], problems: Problems
) -> list[Basecaller]:
    rows = study.basecallers
    problems.require_distinct([(row.name, origin) for row, origin in rows], "name", "name")
    setups = [(repr((row.tool, row.model and at.resolve(row.model), row.args, row.container)), at) for row, at in rows]
    problems.require_distinct(setups, "model", "tool, model and arguments")
    return [job for row, origin in rows if (job := _basecaller(row, origin, settings.backend, tools, problems))]


def _basecaller(
    row: BasecallerRow, origin: Origin, backend: str, tools: Mapping[str, Tool], problems: Problems
) -> Basecaller | None:
    tool, arguments = tools.get(row.tool), shlex.split(row.args or "")
    if row.tool != ENGINE and not tool:
        known = [ENGINE, *tools]
        hint = suggestion(row.tool, known) or f"; known are {', '.join(known)}"
        problems.add(origin.at("tool"), f"unknown tool '{row.tool}'{hint}")
        return None
    model = row.model or (next(iter(tool.models), tool.default_model) if tool else None)
    if model is None:
        problems.add(origin.at("model"), f"{row.tool} needs a model")
        return None
    if tool and tool.models:
        model = next((known for known in tool.models if known.lower() == model.lower()), model)
        if model not in tool.models:
            problems.add(origin.at("model"), f"for {row.tool} it must be {' or '.join(tool.models)}")
    if problem := _arguments_problem(arguments, row.tool):
        problems.add(origin.at("args"), problem)
    fetched = is_official_name(model) and (not tool or tool.official_models)
    if not fetched and ("/" in model if tool else model != STARTER):
        problems.expect_path(origin, "model", model, "any" if tool else "folder")
    return Basecaller(
        id=identifier(row.name),
        name=row.name,
        tool=row.tool,
        model=model,
        model_path=origin.resolve(model) if model and not (tool and tool.models) else None,
        export=row.tool if row.tool in ("guppy", "bonito") else "model",
        fetched=fetched,
        args=arguments,
        backend=None if tool else backend,
        check_args=None if tool else _check_arguments(arguments, backend),
        container=row.container or (tool.container if tool else None),
        external=tool,
    )


def _check_arguments(words: list[str], backend: str) -> list[str] | None:
    """There is nothing to check if the user chose the backend. Otherwise the check runs on the row's own device."""
    parts = [part for word in words for part in word.split("=", 1)]
    values = dict(pairwise(parts))
    if "--float32" in parts or values.get("--backend", backend) != "auto":
        return None
    return ["--device", values["--device"]] if "--device" in values else []


def _arguments_problem(words: list[str], tool: str) -> str | None:
    for before, word in pairwise(["", *words]):
        if _LEAVES_THE_TASK.search(word):
            return f"{word} is a path outside the task, which is not staged; give files as the model or in --tool_table"
        is_value = before in _ENGINE_OPTIONS and before != "--float32"
        if tool == ENGINE and not is_value and word.split("=")[0] not in _ENGINE_OPTIONS:
            return f"{word} is not one of {', '.join(_ENGINE_OPTIONS)}"
    return None


def choose_first_basecaller(
    settings: Settings, basecallers: Sequence[Basecaller], calls: Sequence[CallSet], problems: Problems
) -> Basecaller | None:
    """The basecaller that calls the reads before they are divided. In training it is also the parent."""
    parameter = "train_from" if settings.train and settings.train_from else "select_with"
    wanted = getattr(settings, parameter)
    if settings.train and settings.select_with and settings.select_with.casefold() != wanted.casefold():
        problems.add("--select_with", "in training, reads are selected with the --train_from basecaller")
    able = [job for job in basecallers if not job.external or not (settings.train or job.external.duplex)]
    named = [job for job in able if wanted and job.name.casefold() == wanted.casefold()]
    names_calls = wanted and not settings.train and any(job.name.casefold() == wanted.casefold() for job in calls)
    if wanted and not (named or names_calls):
        kind = "basecaller of tool poremark" if settings.train else "simplex basecaller or set of calls"
        hint = suggestion(wanted, [job.name for job in able])
        problems.add_mismatch(f"--{parameter}", f"there is no {kind} '{wanted}'{hint}")
    elif settings.train and not able:
        problems.add_mismatch("--train", "needs a basecaller of tool poremark, whose calls label the training data")
    return next(iter(named or able), None)
