"""SLOW5 and its binary form, BLOW5."""

import logging
import re
import subprocess
import sys
from collections.abc import Container, Iterable, Iterator
from logging.handlers import BufferingHandler
from pathlib import Path

import pyslow5

from poremark.formats.read_names import pod5_read_id
from poremark.formats.signal import check_length
from poremark.formats.signal_read import Run, SignalRead
from poremark.support.errors import InputError

# A missing whole number comes back as the largest value of its type.
_MISSING = {"start_mux": 2**8 - 1, "read_number": 2**31 - 1, "start_time": 2**64 - 1}


def read_file(path: Path, read_ids: Container[str] | None = None) -> Iterator[SignalRead]:
    _require_proper_end(path)
    _require_proper_header(path)
    file = pyslow5.Open(str(path), "r")
    # pyslow5 only logs a record that it cannot read, and then stops as if the file had ended.
    complaints = BufferingHandler(capacity=sys.maxsize)
    complaints.setLevel(logging.ERROR)
    log = logging.getLogger("pyslow5")
    # Every file opened adds a printer, and optional fields that are absent draw a warning for each read.
    log.handlers = [*(handler for handler in log.handlers if isinstance(handler, BufferingHandler)), complaints]
    log.propagate = False
    try:
        runs: dict[int, Run] = {}
        end_reasons = file.get_aux_enum_labels("end_reason") if "end_reason" in file.get_aux_names() else []
        for record in file.seq_reads(aux="all"):
            if read_ids is not None and pod5_read_id(record["read_id"]) not in read_ids:
                continue
            group = record["read_group"]
            if group not in runs:
                tags = {key: value for key, value in file.get_all_headers(group).items() if value}
                runs[group] = Run.from_tags(tags, record["sampling_rate"], record["digitisation"])
            record.update({name: None for name, missing in _MISSING.items() if record.get(name) == missing})
            check_length(path, record["read_id"], record["len_raw_signal"])
            yield SignalRead(
                read_id=record["read_id"],
                signal=record["signal"],
                offset=record["offset"],
                scale=record["range"] / record["digitisation"],
                run=runs[group],
                source=path,
                channel=int(record.get("channel_number") or 0),
                mux=record.get("start_mux") or 0,
                read_number=record.get("read_number") or 0,
                start_sample=record.get("start_time") or 0,
                median_before=record.get("median_before") or float("nan"),
                end_reason=dict(enumerate(end_reasons)).get(record.get("end_reason"), "unknown"),
                open_pore_level=record.get("open_pore_level") or float("nan"),
            )
        if complaints.buffer:
            raise ValueError(complaints.buffer[0].getMessage())
    finally:
        log.removeHandler(complaints)
        file.close()


def _require_proper_end(path: Path) -> None:
    """pyslow5 takes a cut-off record for the end of the file, which would lose reads unseen."""
    ending = b"5WOLB" if path.suffix.lower() == ".blow5" else b"\n"
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(ending)))
        if file.read() != ending:
            raise InputError(f"{path}: the end of the file is missing; it is truncated or still being written")


def _require_proper_header(path: Path) -> None:
    """pyslow5 crashes the interpreter on a file that it cannot open, so another interpreter tries first."""
    command = [sys.executable, "-P", "-c", "import sys, pyslow5; pyslow5.Open(sys.argv[1], 'r')", str(path)]
    trial = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if trial.returncode:
        # Its first line, without colours and the place in the library's source.
        raise ValueError(re.sub(r"\x1b\[[\d;]*m|^\[\S+?\]| At \S+$", "", trial.stderr.partition("\n")[0]))


def write_file(reads: Iterable[SignalRead], path: Path) -> None:
    """One BLOW5 file for Nanopolish or a basecaller, with one read group: the first read's run."""
    # Debian's Nanopolish crashes on the default signal compression, svb-zd.
    file = pyslow5.Open(str(path), "w", rec_press="zlib", sig_press="none")
    try:
        for number, read in enumerate(reads):
            if number == 0:
                header = {name: " ".join(value.split()) for name, value in read.run.to_tags().items() if value.strip()}
                file.write_header({"sequencing_kit": "unknown", **header, "experiment_type": "genomic_dna"})
            if not len(read.signal):
                continue  # pyslow5 cannot write it, and it would have no call anyway.
            record, auxiliary = file.get_empty_record(aux=True)
            record.update(
                read_id=read.read_id,
                read_group=0,
                digitisation=float(read.run.digitisation),
                offset=read.offset,
                range=read.scale * read.run.digitisation,
                sampling_rate=float(read.run.sample_rate),
                len_raw_signal=len(read.signal),
                signal=read.signal,
            )
            auxiliary.update(
                channel_number=str(read.channel),
                median_before=read.median_before,
                read_number=read.read_number,
                start_mux=read.mux,
                start_time=read.start_sample,
            )
            if file.write_record(record, auxiliary) != 0:
                raise OSError(f"{path}: could not write read {read.read_id}")
    finally:
        file.close()
