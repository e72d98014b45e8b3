"""The `poremark` command, which starts Nextflow on the pipeline that came with this package."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from poremark import __version__
from poremark.support import cli
from poremark.support.errors import InputError


def pipeline_folder() -> Path:
    """Inside the package when it was installed from a wheel, and else the checkout."""
    package = Path(__file__).resolve().parent
    return package / "pipeline" if (package / "pipeline").is_dir() else package.parents[1]


def search_path() -> str:
    """PATH as if this environment were activated. Its scripts lie beside this command, even if that was linked."""
    folders = [Path(sys.argv[0]).resolve().parent]
    if sys.prefix != sys.base_prefix:
        folders.append(Path(sys.executable).parent)
    return os.pathsep.join([*map(str, dict.fromkeys(folders)), os.environ.get("PATH", os.defpath)])


def run(arguments: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Run the pipeline, with the options of `nextflow run`; `poremark run --help` lists its parameters."""
    folders = search_path()
    nextflow = shutil.which("nextflow", path=folders) or shutil.which("nextflow", path=Path(sys.executable).parent)
    if nextflow is None:
        raise InputError(
            f"there is no nextflow beside {sys.executable} or on PATH; install Nextflow 24.10 or later, "
            "which needs Java 17, from https://www.nextflow.io"
        )
    command = [nextflow, "run", str(pipeline_folder() / "main.nf"), *(arguments or ["--help"])]
    plain_log = {} if sys.stdout.isatty() else {"NXF_ANSI_LOG": "false"}
    os.execve(nextflow, command, {**plain_log, **os.environ, "PATH": folders})


def path() -> None:
    """Print the pipeline's folder, for other Nextflow commands such as `nextflow config`."""
    print(pipeline_folder())


def version() -> None:
    """Print the version."""
    print(__version__)


def main() -> None:
    app = cli.command_group(path, version)
    app.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)(run)
    cli.run(app)
