"""The table of external basecallers, `conf/basecallers.toml`."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from poremark.formats.sheets import read_text
from poremark.planning.problems import Problems
from poremark.support.errors import InputError


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid")

    command: str
    version: str
    signal: Literal["pod5", "fast5", "fast5-single", "blow5"]
    outputs: list[str] = ["**/*"]
    gpu: bool = False
    duplex: bool = False
    own_threads: bool = False
    official_models: bool = False
    models: list[str] = []
    default_model: str | None = None
    container: str | None = None


def read_tools(paths: Iterable[Path], problems: Problems) -> dict[str, Tool]:
    """Later files replace entries of earlier ones."""
    tools = {}
    for path in paths:
        try:
            entries = tomllib.loads(read_text(path))
        except (InputError, tomllib.TOMLDecodeError) as error:
            problems.add(path.name, str(error).removeprefix(f"{path}: "))
            continue
        for name, entry in entries.items():
            try:
                tools[name.lower()] = Tool.model_validate(entry)
            except ValidationError as error:
                for issue in error.errors():
                    problems.add(f"{path.name}, [{name}] {'.'.join(map(str, issue['loc']))}", issue["msg"].lower())
    return tools
