"""What a file of calls says about how it was made."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from xopen import xopen

from poremark.formats.call_files import find_call_files, is_alignment_file, open_alignments
from poremark.support.errors import InputError, reading

_LINES_SEARCHED = 400
_FILES_SEARCHED = 200
_MODEL = re.compile(
    # Dorado's and Bonito's read groups, then MinKNOW's and Guppy's titles.
    r"\b(?:basecall_model|(?:basecall_)?model_version_id)=(\S+)"
    # Dorado's titles name the read group: the run, the model and maybe a barcode.
    r"|\bRG:Z:[^\s_]+_([^\s@]+@v\d+(?:\.\d+)*)"
)
_BASECALLING_STEP = re.compile(r"(basecaller|duplex|minknow|guppy\w*|poremark|slorado)([._-]\w+)?", re.IGNORECASE)


@dataclass(frozen=True)
class CallOrigin:
    """What made a set of calls.

    None is for what the calls do not state. Where they state several, as merged runs do, commas join them.
    """

    tool: str | None = None
    version: str | None = None
    model: str | None = None


def call_origin(paths: Sequence[Path]) -> CallOrigin:
    """The basecaller, its version and its model, from the start of files or folders of calls.

    FASTQ names the model at most. Damaged files are left for whatever reads their calls to report.
    """
    programs: set[tuple[str, str]] = set()
    models: set[str] = set()
    files = find_call_files(paths)
    for path in files[:: 1 + len(files) // _FILES_SEARCHED]:
        with suppress(InputError):
            programs.update(_basecallers(_header(path).get("PG", [])) if is_alignment_file(path) else ())
            models.update(filter(None, map(stated_model, call_descriptions(path, _LINES_SEARCHED))))
    return CallOrigin(
        tool=_joined(tool for tool, _ in programs),
        version=_joined(version for _, version in programs),
        model=_joined(models),
    )


def stated_model(description: str) -> str | None:
    """The simplex model that one read group's description, or one read's title, names."""
    found = _MODEL.search(description)
    model = re.sub(r"(?<=\d)_dna_\S*stereo@.*", "", found[1] or found[2]) if found else None
    return None if model == "unknown" else model


def call_descriptions(path: Path, lines_searched: int) -> list[str]:
    """The descriptions of a BAM file's read groups, or the titles in the first lines of a FASTQ or FASTA file."""
    if is_alignment_file(path):
        return [group.get("DS", "") for group in _header(path).get("RG", [])]
    if not path.stat().st_size:
        return []
    with reading(path, "FASTQ or FASTA"), xopen(path, "rt", encoding="utf-8-sig", errors="replace", threads=0) as lines:
        return [line for line in islice(lines, lines_searched) if line.startswith(("@", ">"))]


def _header(path: Path) -> Mapping[str, list[dict[str, str]]]:
    if not path.stat().st_size:
        return {}
    with open_alignments(path) as file:
        return file.header.to_dict()


def _basecallers(programs: list[dict[str, str]]) -> Iterator[tuple[str, str]]:
    """Dorado also aligns and demultiplexes, so the step counts and not the program."""
    steps = [program for program in programs if _BASECALLING_STEP.fullmatch(program.get("ID", ""))]
    inner = [program for program in steps if not program["ID"].lower().startswith(("minknow", "poremark"))]
    for program in inner or steps:
        yield program.get("PN") or program["ID"], program.get("VN", "")


def _joined(values: Iterable[str]) -> str | None:
    return ", ".join(sorted(set(values) - {""})) or None
