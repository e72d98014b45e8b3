"""What the scripts in `bin/` share: common options, logging, and the one place where errors become exit codes.

Scripts import the library inside their command, so that `--help` and usage errors answer at once.
"""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from poremark.support.errors import InputError, KilledError
from poremark.support.parallel import available_cores

CORES = available_cores()

Threads = Annotated[int, typer.Option("--threads", "-t", min=1, help="CPU threads.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed of every random choice.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Backend = Annotated[
    str, typer.Option(help="auto uses the fast paths that pass their self-check; torch, integer and triton skip it.")
]
OutputFile = Annotated[Path, typer.Option("--output", "-o", help="File to write.")]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", help="Folder to write.")]
ReferencePath = Annotated[
    Path, typer.Option("--reference", help="The trusted genome: FASTA or GenBank, maybe compressed.")
]
SignalPaths = Annotated[list[Path], typer.Argument(help="POD5, FAST5, SLOW5 or BLOW5 files, or folders of them.")]
ReadLists = Annotated[
    list[Path] | None, typer.Option("--read-ids", help="Use only the reads in this list: an ID first on each line.")
]
ReadPaths = Annotated[list[Path], typer.Argument(help="FASTQ, FASTA or BAM files, or folders of them.")]
ModelName = Annotated[str, typer.Argument(help="A Dorado or Bonito model folder, or an official model name.")]
SampleLabel = Annotated[str | None, typer.Option("--sample", help="The sample's name in reports.")]
BasecallerLabel = Annotated[str | None, typer.Option("--basecaller", help="The basecaller's name in reports.")]
Masks = Annotated[list[Path] | None, typer.Option("--mask", help="BED file of reference stretches to leave out.")]
Motifs = Annotated[list[str] | None, typer.Option("--motif", help="Also count errors at this IUPAC motif.")]
Annotation = Annotated[Path | None, typer.Option(help="The reference's genes, as GFF3, BED or GenBank.")]
Hours = Annotated[float | None, typer.Option(min=0, max=1e6, help="The hours that basecalling these reads took.")]
Hardware = Annotated[str | None, typer.Option(help="What they were basecalled on.")]
Manifest = Annotated[Path | None, typer.Option(help="manifest.tsv from poremark-select: use exactly its test reads.")]
MinDepth = Annotated[int, typer.Option(min=1, help="Leave out stretches with fewer reads than this.")]
MaxDepth = Annotated[int, typer.Option(min=1, help="Use at most this many reads at any place.")]


def run(command: Callable[..., None] | typer.Typer) -> None:
    """Run one function, or a group of them, as this process's command line."""
    # poremark runs its own threads and processes, and a BLAS pool only spins beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # At its usual pace the collector would walk the libraries many times as they load, and once more at the end.
    gc.set_threshold(20_000)
    atexit.register(_skip_last_collection)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("poremark").setLevel(logging.INFO)
    # Unwinding on SIGTERM lets a cancelled job remove its half-written output.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    app = command if isinstance(command, typer.Typer) else command_group(command)
    try:
        app()
    except KilledError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(128 + signal.SIGKILL)
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        sys.exit("Error: basecalling and training need PyTorch; install poremark with its [engine] extra")


def _skip_last_collection() -> None:
    # PyTorch's optimisers import Triton, whose bindings would print every object that is left as a leak.
    if "triton" not in sys.modules:
        gc.freeze()


def command_group(*commands: Callable[..., None]) -> typer.Typer:
    """A command line with a subcommand for each function, or no subcommands if there is only one."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    for command in commands:
        app.command()(command)
    return app
