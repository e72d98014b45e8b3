"""Barcodes and aliases in every place where Dorado and MinKNOW put them. barcode01 is the lab's sample 2."""

import gzip

import pytest

from helpers import run
from poremark.formats.calls import read_calls
from poremark.reads.barcode_calls import write_barcode_calls
from poremark.reads.kits import load_kit
from poremark.reads.stated_barcodes import stated_barcodes
from poremark.support.errors import InputError

GROUP = "run_dna_r10.4.1_e8.2_400bps_sup@v5.0.0"
KIT = "SQK-NBD114-24"
SAMPLES = {"barcode01": "2", "barcode02": "1"}
# A read group's fields and a read's tags; or None and a title.
STYLES = {
    "Dorado 0.7": (f"ID:{GROUP}_{KIT}_BARCODE SM:barcode09", f"BC:Z:{KIT}_BARCODE RG:Z:{GROUP}_{KIT}_BARCODE"),
    "Dorado 0.7, sheet": (f"ID:{GROUP}_ALIAS SM:pool BC:BASES", f"BC:Z:ALIAS RG:Z:{GROUP}_ALIAS"),
    "Dorado 1.4, sheet": (f"ID:{GROUP}_ALIAS SM:BARCODE al:ALIAS BC:BASES", f"BC:Z:ALIAS RG:Z:{GROUP}_ALIAS"),
    "MinKNOW": (f"ID:{GROUP}_BARCODE SM:BARCODE al:ALIAS", f"RG:Z:{GROUP}_BARCODE"),
    "read's own tags": ("ID:BARCODE", "BC:Z:ALIAS SM:Z:BARCODE al:Z:ALIAS"),
    "Dorado 0.7 FASTQ": (None, f"\tRG:Z:{GROUP}_{KIT}_BARCODE"),
    "Dorado 1.4 FASTQ": (None, f"\tRG:Z:{GROUP}_ALIAS\tSM:Z:BARCODE\tal:Z:ALIAS"),
    "MinKNOW FASTQ": (None, " barcode_alias=ALIAS barcode=BARCODE"),
}


def calls(style, samples=SAMPLES, prefix="on_"):
    """SAM or FASTQ with one read for each barcode, named after it."""

    def filled(template):
        return "".join(
            template.replace("BARCODE", barcode)
            .replace("ALIAS", alias)
            .replace("BASES", load_kit(KIT).barcodes[barcode])
            for barcode, alias in samples.items()
        )

    group, tags = STYLES.get(style, style)
    if group is None:
        return filled(f"@{prefix}BARCODE{tags}\nACGT\n+\n5555\n")
    return (filled(f"@RG {group}\n") + filled(f"{prefix}BARCODE 4 * 0 0 * * 0 0 ACGT 5555 {tags}\n")).replace(" ", "\t")


def chosen(source, barcode, tmp_path):
    write_barcode_calls([source], barcode, tmp_path / "out")
    return sorted(call.name for call in read_calls([tmp_path / "out"]))


@pytest.mark.parametrize("style", STYLES)
def test_aliases_that_look_like_barcodes_swap_no_samples(tmp_path, style):
    path = tmp_path / ("calls.sam" if STYLES[style][0] else "calls.fastq")
    path.write_text(calls(style))
    assert dict(stated_barcodes([path])) == {f"on_{barcode}": barcode for barcode in SAMPLES}
    assert chosen(path, "barcode02", tmp_path) == ["on_barcode02"]
    if "ALIAS" in str(STYLES[style]):
        with pytest.raises(InputError, match="'1' could mean barcode01, but is also the alias of barcode02"):
            chosen(path, "1", tmp_path)
        with pytest.raises(InputError, match="also the alias of"):
            stated_barcodes([path], ["1", "2"])
        # Early Dorado writes an alias like this one just as it writes a custom kit's barcode.
        second = "Kp8" if "0.7" in style else "was_barcode01"
        path.write_text(calls(style, {"barcode01": "Kp7", "barcode02": second}))
        assert dict(stated_barcodes([path], ["kp7"]))["on_barcode01"] == "kp7"
        assert chosen(path, "barcode01", tmp_path) == ["on_barcode01"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("calls.fastq", calls((None, f"\tRG:Z:{GROUP}_ALIAS"))),
        ("summary.tsv", "read_id\tmean_qscore_template\tbarcode\non_barcode01\t9\t2\non_barcode02\t9\t1\n"),
    ],
)
def test_an_alias_without_its_barcode_is_never_taken_for_a_barcode(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    for requests in ([], ["barcode01"]):
        with pytest.raises(InputError, match="alias '1' but not its barcode"):
            stated_barcodes([tmp_path / name], requests)
    assert dict(stated_barcodes([tmp_path / name], ["1"])) == {"on_barcode02": "barcode01", "on_barcode01": "2"}


def test_a_minknow_run_folder_gives_a_barcodes_passed_and_failed_reads_once(tmp_path):
    folder = tmp_path / "run"
    for barcode, alias in {"barcode01": "Kp7", "barcode02": "barcode02"}.items():
        for status in ("pass", "fail"):
            for kind, style, suffix in (("bam", "MinKNOW", "sam"), ("fastq", "MinKNOW FASTQ", "fastq")):
                (place := folder / f"{kind}_{status}" / alias).mkdir(parents=True)
                text = calls(style, {barcode: alias}, f"{status}_")
                (place / f"FAX1_{status}_{alias}_0.{suffix}.gz").write_bytes(gzip.compress(text.encode()))
    (folder / "fastq_pass/barcode02/untagged.fastq").write_text("@untagged\nACGT\n+\n5555\n")
    (folder / "targets.fasta").write_text(">genome\nACGT\n")
    assert len(list(read_calls([folder]))) == 5
    assert (
        chosen(folder, "barcode01", tmp_path) == chosen(folder, "kp7", tmp_path) == ["fail_barcode01", "pass_barcode01"]
    )
    run("poremark-barcode-calls", folder, "--barcode", "2", "-o", tmp_path / "two")
    assert {call.name for call in read_calls([tmp_path / "two"])} == {"fail_barcode02", "pass_barcode02", "untagged"}
    with pytest.raises(InputError, match="it has barcode01 = Kp7, barcode02"):
        chosen(folder, "barcode03", tmp_path)


def test_calls_that_state_no_barcode_are_not_all_given_to_one(tmp_path):
    (tmp_path / "calls.fastq").write_text(calls((None, "")))
    with pytest.raises(InputError, match="states no barcodes"):
        chosen(tmp_path / "calls.fastq", "barcode01", tmp_path)


@pytest.mark.parametrize("name", ["barcode01-02.fastq", "barcode01_and_02.fastq"])
def test_joined_files_that_are_named_after_their_first_barcode_are_still_divided(tmp_path, name):
    reads = {barcode: [f"{barcode}_read{number:03d}" for number in range(100)] for barcode in SAMPLES}
    records = (f"@{read} barcode={barcode}\nACGT\n+\n5555\n" for barcode in reads for read in reads[barcode])
    (tmp_path / name).write_text("".join(records))
    assert {barcode: chosen(tmp_path / name, barcode, tmp_path) for barcode in reads} == reads
