import contextlib
import random

import pytest

from helpers import table
from poremark.formats.results import read_frame, table_rows, write_table
from poremark.formats.sheets import MAX_SHEET_ROWS, read_sheet
from poremark.support.errors import InputError
from poremark.support.outputs import atomic_file, atomic_folder

COLUMNS = ["sample", "reference", "release_date"]
ROWS = [{"sample": "Café 1", "reference": "a b.fa"}, {"sample": "01", "reference": "c.fa", "release_date": "2020"}]


@pytest.mark.parametrize(
    "text",
    [
        "sample,reference,release_date\nCafé 1,a b.fa,\n01,c.fa,2020",
        "\ufeffSample;Reference;Release Date\r\nCafé 1;a b.fa;\r\n;;\r\n01;c.fa;2020\r\n",
        "My samples, May\n\nSAMPLE\treference\trelease-date\t\nCafé 1 \t a b.fa\n\n# note\n01\tc.fa\t2020\t\n",
        'sep=,\nsample, reference, release_date\r"Café 1", "a b.fa"\r01, c.fa, 2020\r',
    ],
)
def test_sheets_as_people_save_them(tmp_path, text):
    (tmp_path / "sheet.csv").write_bytes(text.encode())
    assert list(read_sheet(tmp_path / "sheet.csv", COLUMNS).rows.values()) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("sample,reference\nCafé,a\n".encode("cp1252"), "UTF-8"),
        (b"sample,reference\na,b,c\n", "row 2: 'c' has no column"),
        (b"sample,Sample\na,b\n", "twice"),
        (b"a,b\n", "no header"),
        (b"sample,reference\n#old,a\n# 1,a\n#2,b\nc,d\n", "row 4: '#2' could be a name or a comment"),
        (b"sample\n" + b"x\n" * (MAX_SHEET_ROWS + 1), "at most"),
    ],
    ids=range(6),
)
def test_bad_sheets_name_the_cause(tmp_path, content, cause):
    (tmp_path / "sheet.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_sheet(tmp_path / "sheet.csv", COLUMNS)


def test_random_sheets_never_crash(tmp_path):
    rng, parsed = random.Random(3), 0
    for _ in range(500):
        (tmp_path / "s.csv").write_text("".join(rng.choices([*COLUMNS, *',;\t"\n\n\r #\0é'], k=rng.randrange(30))))
        with contextlib.suppress(InputError):
            parsed += bool(read_sheet(tmp_path / "s.csv", COLUMNS).rows)
    assert parsed


def test_names_stay_text_in_spreadsheets_and_come_back_unchanged(tmp_path):
    names = ["=1+1", "'=x", "@a", "-5", "NA", "01", "a\tb", 'say "hi"', "plain"]
    write_table(tmp_path / "t.tsv", ["sample", "value"], [(name, -1.5) for name in names])
    assert not any(row["sample"][0] in "=+-@" for row in table(tmp_path / "t.tsv"))
    assert [row["sample"] for row in table_rows(tmp_path / "t.tsv")] == names
    assert read_frame(tmp_path / "t.tsv").to_dict("list") == {"sample": names, "value": [-1.5] * len(names)}


def test_a_failure_leaves_the_earlier_output_whole(tmp_path):
    (tmp_path / "out.txt").write_text("old")
    with pytest.raises(OSError, match="full"), atomic_file(tmp_path / "out.txt") as partial:
        partial.write_text("half")
        raise OSError("disk full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_folder_loses_earlier_results_but_never_the_users_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for name in ("first.tsv", "second.tsv"):
        with atomic_folder(tmp_path, "one") as folder:
            (folder / name).touch()
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"notes.txt", "second.tsv"}
    with pytest.raises(InputError, match="will not replace"), atomic_folder(tmp_path, "one") as folder:
        (folder / "notes.txt").touch()
    with pytest.raises(InputError, match="input"), atomic_folder(tmp_path, "one", [tmp_path / "second.tsv"]):
        pass
    with pytest.raises(InputError, match="poremark's one step"), atomic_folder(tmp_path, "another"):
        pass
    assert (tmp_path / "notes.txt").read_text() == "mine" and (tmp_path / "second.tsv").exists()
