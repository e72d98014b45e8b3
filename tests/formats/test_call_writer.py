import gzip

import numpy as np
import pysam

from poremark.formats.call_writer import call_writer
from poremark.formats.calls import Call


def test_htslib_reads_back_any_call_and_its_tags(tmp_path):
    random, written = np.random.default_rng(0), []
    with call_writer(tmp_path / "calls.bam", {"run": {"DS": "a model"}}, "noted") as write:
        for number, length in enumerate([0, 1, 2, 900_001, *random.integers(3000, size=200)]):
            name, bases = f"read{number}", "".join(random.choice(list("ACGTNRYSWKMBDHV"), length))
            qualities = random.integers(94, size=length, dtype=np.uint8) if number % 3 else None
            moves = random.integers(-128, 128, size=1 + number, dtype=np.int8)
            tags = [("ts", int(random.integers(-(2**31), 2**31)), "i"), ("qs", number / 4, "f"), ("fn", "a b", "Z")]
            write(Call(name, "parent", bases, qualities), [*tags, ("mv", moves, None)])
            values = [*(value for _, value, _ in tags), moves.tolist(), "parent"]
            written.append((name, 4, bases, [] if qualities is None else qualities.tolist(), values))
    with pysam.AlignmentFile(tmp_path / "calls.bam", check_sq=False) as bam:
        assert bam.header.to_dict()["RG"] == [{"ID": "run", "DS": "a model noted"}]
        for record, expected in zip(bam, written, strict=True):
            values = [value.tolist() if tag == "mv" else value for tag, value in record.get_tags()]
            found = record.query_name, record.flag, record.query_sequence or "", list(record.query_qualities or [])
            assert (*found, values) == expected
    assert gzip.decompress((tmp_path / "calls.bam").read_bytes()).startswith(b"BAM\1")
