"""The files that follow from the settings: Nextflow's defaults, its schema, and the manual's table of parameters.

Run as a module from the repository's root.
"""

import json
import re
from pathlib import Path
from typing import Any

from poremark.planning.settings import GROUPS, Settings


def nextflow_schema() -> dict[str, Any]:
    groups = {
        group.__name__.lower(): {
            "title": group.__doc__,
            "type": "object",
            "properties": {name: _simple(entry) for name, entry in group.model_json_schema()["properties"].items()},
        }
        for group in GROUPS
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "poremark",
        "description": "Compare Oxford Nanopore basecallers on your organism, and train a better one",
        "type": "object",
        "$defs": groups,
        "allOf": [{"$ref": f"#/$defs/{name}"} for name in groups],
    }


def nextflow_defaults() -> str:
    defaults = Settings().model_dump()
    lines = [f"    {name} = {json.dumps(value)}".replace('"', "'") for name, value in defaults.items()]
    heading = "// Written by `make schema` from pyutils/poremark/planning/settings.py. `--help` explains each."
    return "\n".join([heading, "params {", *lines, "}", ""])


def _simple(entry: dict[str, Any]) -> dict[str, Any]:
    """Nextflow's schemas mark an optional parameter by giving no default, not by a union with null."""
    merged = entry.pop("anyOf", [{}])[0] | entry
    return {key: value for key, value in merged.items() if key != "title" and value is not None}


def with_parameter_tables(page: str) -> str:
    """The manual page, with everything after its `## Parameters` heading rewritten."""
    lines = []
    for group in nextflow_schema()["$defs"].values():
        lines += ["", f"### {group['title']}", "", "| Parameter | Default | Meaning |", "|---|---|---|"]
        for name, entry in group["properties"].items():
            choices = f" One of {', '.join(entry['enum'])}." if "enum" in entry else ""
            lines.append(f"| `--{name}` | {str(entry.get('default', '')).lower()} | {entry['description']}{choices} |")
    return re.split(r"(?m)^## Parameters$", page)[0] + "## Parameters\n" + "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path("conf/parameters.config").write_text(nextflow_defaults())
    Path("nextflow_schema.json").write_text(json.dumps(nextflow_schema(), indent=2) + "\n")
    manual = Path("docs/parameters.md")
    manual.write_text(with_parameter_tables(manual.read_text()))
