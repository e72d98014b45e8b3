"""What Nextflow hands to the planner, and the settings in it."""

import re

from pydantic import BaseModel

from poremark.planning.jobs import Lineage
from poremark.planning.problems import Origin, Problems, suggestion
from poremark.planning.settings import Settings


class Request(BaseModel):
    """The command line, and what Nextflow found out where the run was launched.

    `stray_words` are those that belong to no parameter, `addresses` those of the sheets, and `matches` the files that
    each pattern matched, by its parameter or its address. Only a task can read a model or a sheet, so `lineages` and
    the matches of a sheet's patterns come in a second request.
    """

    version: str
    params: dict[str, str | None]
    stray_words: list[str] = []
    folder: str
    addresses: dict[str, str] = {}
    matches: dict[str, list[str]] = {}
    problems: list[str] = []
    lineages: list[Lineage] = []


def read_settings(request: Request, problems: Problems) -> Settings:
    """The parameters in their own types. A bad one is reported, and takes its default so that checking can go on."""
    params = request.params
    # Nextflow itself adds the word `true` after some of its own flags, such as `-stub-run`.
    if stray := [word for word in request.stray_words if word != "true"]:
        problems.add(
            " ".join(stray[:3]) + " ..." * (len(stray) > 3),
            "belongs to no parameter; put a pattern in quotes, as in --reads '*/out.bam', and no spaces in a list",
        )
    # Nextflow may list `--shard-size` both as typed and as `shardSize`.
    unknown = {
        re.sub(r"[-_]", "", name.lower()): name
        for name in sorted(params, reverse=True)
        if name not in Settings.model_fields
    }
    for name in sorted(unknown.values()):
        problems.add(f"--{name}", f"unknown parameter{suggestion(name, Settings.model_fields, '--') or '; see --help'}")
    given = {}
    for name in filter(params.__contains__, Settings.model_fields):
        if str(params[name]).lower() == "true" and Settings.model_fields[name].annotation is not bool:
            problems.add(f"--{name}", "needs a value")
        elif params[name]:
            given[name] = params[name]
    settings = problems.validate(Settings, given, Origin("")) or Settings()
    if settings.consensus_max_depth < settings.consensus_min_depth:
        problems.add("--consensus_max_depth", f"must be at least --consensus_min_depth, {settings.consensus_min_depth}")
    return settings
