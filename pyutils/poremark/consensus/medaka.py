"""Medaka: a neural network over the pile-up, with a model that must suit the basecaller."""

import re
from collections.abc import Sequence
from pathlib import Path

from poremark.consensus.drafts import Draft
from poremark.consensus.read_pool import ReadPool
from poremark.formats.call_files import find_call_files
from poremark.formats.call_headers import call_descriptions
from poremark.formats.chemistry import Chemistry, chemistry_in_model_name
from poremark.model.lineage import lineage_in
from poremark.support.errors import InputError
from poremark.support.programs import run_program

_PORES = {"r941": "r9.4.1", "r103": "r10.3", "r104": "r10.4", "r1041": "r10.4.1"}
_STATED_MODEL = re.compile(r"\b(?:basecall_model|\w*model_version_id)=(\S+)|RG:Z:\S*?(dna_r[\w.]+@v\d+(?:\.\d+)*)")
_LINES_SEARCHED = 4_000
# Medaka's default of 100 needs several gigabytes.
_BATCH_SIZE = 16


def choose_model(given: str | None, reads: Sequence[Path]) -> Path:
    """The file of the given model, or of the one for the reads' basecaller. Never Medaka's default."""
    stated = {path: _stated_basecallers(path) for path in find_call_files(reads)}
    if given:
        _check_suits(given, stated)
        return _resolve(given, f"--medaka-model {given}")
    if silent := [path for path, models in stated.items() if not models]:
        raise InputError(f"{silent[0]}: does not say which model basecalled it; choose one with --medaka-model")
    basecaller, *others = sorted(set().union(*stated.values()))
    if others:
        raise InputError(f"{reads[0]}: mixes calls of {basecaller} and {others[0]}; choose one with --medaka-model")
    return _resolve(f"{basecaller}:consensus", f"found no Medaka model for {basecaller}; see --medaka-model")


def model_name(file: Path) -> str:
    return file.name.removesuffix(".tar.gz").removesuffix("_model_pt")


def polish(draft: Draft, reads: ReadPool, threads: int, model: Path) -> list[str]:
    """The steps of `medaka_consensus`, which would also need samtools, bcftools and tabix."""
    bam = draft.align_as_bam(reads, threads)
    if bam is None:
        return list(draft.sequences.values())
    probabilities, output = draft.folder / "probabilities.hdf", draft.folder / "medaka.fasta"
    limits = {"OMP_NUM_THREADS": str(threads)}
    options = ["--model", model, "--cpu", "--batch_size", _BATCH_SIZE]
    run_program(["medaka", "inference", bam, probabilities, *options], env=limits)
    run_program(["medaka", "sequence", probabilities, draft.fasta, output], env=limits)
    return draft.revised_by(output)


def _stated_basecallers(path: Path) -> set[str]:
    """A trained model counts as the stock model that it came from, where that is known."""
    models = set()
    for description in call_descriptions(path, _LINES_SEARCHED):
        if (lineage := lineage_in(description)) and lineage.stock_model:
            models.add(lineage.stock_model)
        elif found := _STATED_MODEL.search(description):
            models.add(found[1] or found[2])
    # Dorado gives duplex calls a read group of their own, but only simplex calls polish.
    return {model for model in models if "_stereo@" not in model}


def _check_suits(given: str, stated: dict[Path, set[str]]) -> None:
    name = Path(given).name
    if re.search(r"[_:](variant|snp)(_|$)", name):
        raise InputError(f"--medaka-model {given}: calls variants; polishing needs a consensus model")
    if re.search(r"(?<!_no)_dwells", name):
        raise InputError(f"--medaka-model {given}: needs move tables; choose its no_dwells counterpart")
    as_basecaller = _pore_and_speed(name)
    pore = next((_PORES[word] for word in name.split("_") if word in _PORES), as_basecaller.pore)
    suits = Chemistry(pore, speed=as_basecaller.speed)
    for path, basecallers in stated.items():
        for basecaller in sorted(basecallers):
            if suits.conflicts_with(_pore_and_speed(basecaller)):
                raise InputError(f"--medaka-model {given}: is for {suits}, but {path} was called with {basecaller}")


def _pore_and_speed(model: str) -> Chemistry:
    """PromethION Plus has the R10.4.1 pore, and a polisher never sees the signal that sets it apart."""
    return chemistry_in_model_name(model.replace("_prom_plus", ""))


def _resolve(model: str, complaint: str) -> Path:
    """Medaka fetches a model that it knows but does not bundle."""
    if Path(model).is_file():
        return Path(model).absolute()
    try:
        return Path(run_program(["medaka", "tools", "resolve_model", "--model", model]).splitlines()[-1]).absolute()
    except InputError as error:
        raise InputError(f"{complaint} ({error})") from error
