import json
import re

import pytest

from helpers import ROOT
from poremark import __version__
from poremark.planning.plan import make_plan
from poremark.planning.request import Request
from poremark.planning.schema import nextflow_defaults, nextflow_schema, with_parameter_tables
from poremark.planning.settings import Settings
from poremark.support.naming import identifier

SAMPLES = "sample,reference,signal\na,ref.fa,pod5\n"
BASECALLERS = "name,tool,model\nfast,poremark,models/fast\n"


def plan(folder, params=None, reads=(), home="/lab", found=None, **sheets):
    for name, text in sheets.items():
        (folder / f"{name}.csv").write_text(text)
    addresses = {name: f"{home}/{name}.csv" for name in sheets}
    launch = {"version": __version__, "folder": "/launch", "addresses": addresses, "matches": {"reads": list(reads)}}
    request = Request(params=addresses | (params or {}), **launch | (found or {}))
    staged = {name: folder / f"{name}.csv" for name in sheets}
    return make_plan(request, staged, [ROOT / "conf/basecallers.toml"]).model_dump()


def test_all_problems_come_at_once_with_file_row_and_column(tmp_path):
    samples = "My study\nsample,reference,signal,role,barcde\na,ref.fa,pod5,tset,\n,ref.fa,pod5,,\nA,,pod5,,\n"
    basecallers = "name,tool,model,release_date,args\nx,dorada,hac,,\ny,scrappie,fast,03/04/2020,\n"
    basecallers += "z,poremark,,,\nw,scrappie,,,'open\n"
    problems = plan(
        tmp_path,
        {"outdri": "x", "seed": "-1", "polish": "pilon", "motifs": "true"},
        input=samples,
        basecallers=basecallers,
    )["problems"]
    expected = [
        "--outdri: unknown parameter; did you mean '--outdir'",
        "--motifs: needs a value",
        "--seed: '-1' is not valid",
        "--polish: 'pilon' is not valid",
        "input.csv, column 'barcde': unknown column; did you mean 'barcode'",
        "input.csv, row 3, column 'role': 'tset'",
        "input.csv, row 4, column 'sample': is empty",
        "input.csv, row 5, column 'sample': has the same name as input.csv, row 3",
        "basecallers.csv, row 2, column 'tool': unknown tool 'dorada'; did you mean 'dorado'",
        "basecallers.csv, row 3, column 'model': for scrappie it must be raw or events",
        "basecallers.csv, row 3, column 'release_date': '03/04/2020' is not valid: it could mean more than one date",
        "basecallers.csv, row 4, column 'model': poremark needs a model",
        "basecallers.csv, row 5, column 'args'",
    ]
    assert [start for start in expected if not any(problem.startswith(start) for problem in problems)] == []
    assert len(problems) == len(expected)


@pytest.mark.parametrize(
    ("params", "sheets", "cause"),
    [
        ({}, {"input": SAMPLES}, "nothing to score"),
        ({}, {"input": SAMPLES, "basecallers": BASECALLERS + "again,poremark,models/fast\n"}, "same tool, model"),
        ({}, {"input": SAMPLES, "calls": "sample,name,reads\nb,x,x.fq\n"}, "no sample 'b'"),
        ({"train": "true"}, {"input": SAMPLES, "basecallers": "name,tool\ns,scrappie\n"}, "tool poremark"),
        ({"select_with": "fst"}, {"input": SAMPLES, "basecallers": BASECALLERS}, "did you mean 'fast'"),
        (
            {},
            {"input": "sample,reference,signal,barcode,kit\na,r,s,25,SQK-NBD114.24\n", "basecallers": BASECALLERS},
            "no barcode25",
        ),
        (
            {},
            {"input": "sample,illumina_1,illumina_2,signal\na,1.fq,2.fq,s\n", "basecallers": BASECALLERS},
            "role must be train",
        ),
        ({}, {"input": SAMPLES, "basecallers": "name,tool,model,args\nf,poremark,m/f,-o /etc/x\n"}, "-o is not one of"),
        ({}, {}, "give a sheet"),
        (
            {"min_aligned_length": "1000"},
            {"input": SAMPLES, "basecallers": "name,tool,model\npairs,dorado-duplex,hac\n"},
            "--min_aligned_length: selecting the reads of a needs a simplex basecaller",
        ),
    ],
)
def test_contradictions_are_named(tmp_path, params, sheets, cause):
    assert cause in "\n".join(plan(tmp_path, params, **sheets)["problems"])


@pytest.mark.parametrize(
    ("home", "expected"),
    [("/lab/sheets", "/lab/sheets/../ref.fa"), ("s3://bucket/study/sheets", "s3://bucket/study/ref.fa")],
)
def test_paths_are_relative_to_their_sheet(tmp_path, home, expected):
    found = plan(
        tmp_path,
        home=home,
        input="sample,reference,signal\na,..\\ref.fa,https://host/a.pod5\n",
        basecallers=BASECALLERS,
    )
    assert {path["path"] for path in found["paths"]} == {expected, "https://host/a.pod5", f"{home}/models/fast"}


@pytest.mark.parametrize(
    "text", ["2020-04-23", "23/04/2020", "4/23/2020", "23 Apr 2020", "April 23, 2020", "2020/4/23 00:00:00"]
)
def test_spellings_of_a_date(tmp_path, text):
    assert plan(tmp_path, input=SAMPLES, basecallers=f'name,tool,release_date\ns,scrappie,"{text}"\n')[
        "release_dates"
    ] == {"s": "2020-04-23"}


def test_one_sample_needs_no_sheets(tmp_path):
    params = {
        "reference": "g/lambda.fa.gz",
        "reads": "*/out.bam",
        "signal": "pod5",
        "models": "dna_r9.4.1_e8_hac@v3.3, m/mine",
        "train": "false",
    }
    found = plan(tmp_path, params, ["/c/fast/out.bam", "/c/sup/out.bam", "/c/sup/out.bam.bai"])
    assert (found["problems"], found["groups"], found["samples"][0]["name"]) == ([], [], "lambda")
    assert [job["name"] for job in found["calls"] + found["basecallers"]] == [
        "fast",
        "sup",
        "dna_r9.4.1_e8_hac@v3.3",
        "mine",
    ]
    assert [job["fetched"] for job in found["basecallers"]] == [True, False]


@pytest.mark.parametrize(
    ("tool", "args", "refused"),
    [
        ("poremark", "--float32 --chunk-size 3000 --device=cpu", False),
        ("poremark", "--float32 other.pod5", True),
        ("guppy", "--chunk_size 1000 --device cuda:0 --min_qscore 7..9", False),
        *[("guppy", args, True) for args in ("-s /out", "-s/out", "--save_path=/out", "-s ..", "-s a/../../b")],
    ],
)
def test_arguments_cannot_name_other_input_or_output(tmp_path, tool, args, refused):
    problems = plan(tmp_path, input=SAMPLES, basecallers=f"name,tool,model,args\nx,{tool},m,{args}\n")["problems"]
    assert ["column 'args'" in problem for problem in problems] == [True] * refused


def test_the_files_of_an_unquoted_pattern_are_not_passed_over(tmp_path):
    params = {"reference": "ref.fa", "reads": "fast/out.bam"}
    (problem,) = plan(tmp_path, params, ["fast/out.bam"], found={"stray_words": ["true", "sup/out.bam"]})["problems"]
    assert problem.startswith("sup/out.bam: belongs to no parameter; put a pattern in quotes")


def test_a_parameter_reaches_only_the_stages_that_take_it():
    usual, changed = Settings().options_by_stage(), Settings(motifs="gatc, ccwgg", train_epochs=2).options_by_stage()
    assert {stage for stage in usual if usual[stage] != changed[stage]} == {"score_reads", "score_assembly", "train"}
    assert changed["score_assembly"] == "--motif=GATC --motif=CCWGG" and "--epochs=2.0" in changed["train"]


def test_a_models_record_makes_the_first_basecaller_place_the_reads(tmp_path):
    sheets = {"input": SAMPLES, "basecallers": BASECALLERS + "my model,poremark,m/mine\nunread,poremark,m/x\n"}
    assert not plan(tmp_path, **sheets)["sources"][0]["called_first"]
    mine = {"basecaller": identifier("my model"), "folder": "/work/lineage", "trained": True, "records": 1}
    found = plan(tmp_path, found={"lineages": [mine, {"basecaller": "unread"}]}, **sheets)
    selecting = found["samples"][0]["selecting"]
    assert found["sources"][0]["called_first"] and selecting["lineages"] == ["/work/lineage"]
    assert "'--model-name=my model'" in selecting["options"]
    assert [(job["name"], job["lineage"]) for job in found["basecallers"]] == [
        ("fast", None),
        ("my model", "/work/lineage"),
    ]


@pytest.mark.parametrize(
    ("backend", "args", "check"),
    [
        ("auto", "--overlap 60", []),
        ("auto", "--device=cpu", ["--device", "cpu"]),
        ("auto", "--float32", None),
        ("auto", "--backend torch", None),
        ("integer", "", None),
        ("integer", "--backend auto", []),
    ],
)
def test_the_backend_is_checked_unless_the_user_chose_it(tmp_path, backend, args, check):
    found = plan(
        tmp_path, {"backend": backend}, input=SAMPLES, basecallers=f"name,tool,model,args\nx,poremark,m,{args}"
    )
    assert (found["basecallers"][0]["check_args"], found["problems"]) == (check, [])


def test_identifiers_are_safe_and_distinct():
    names = ["a b", "a_b", "a/b", "../a", "é", "e", "$(x)", "-rf", ".", "大腸菌", "枯草菌"]
    assert len({identifier(name) for name in names}) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9][\w.@-]*", identifier(name), re.ASCII) for name in names)


def test_schema_manual_and_nextflow_defaults_agree_with_the_settings():
    assert json.loads((ROOT / "nextflow_schema.json").read_text()) == nextflow_schema()
    assert (page := (ROOT / "docs/parameters.md").read_text()) == with_parameter_tables(page)
    assert (ROOT / "conf/parameters.config").read_text() == nextflow_defaults()
    assert f"version = '{__version__}'" in (ROOT / "nextflow.config").read_text()
    assert f"name: poremark-{__version__}\n" in (ROOT / "conf/environment.yml").read_text()


def test_ignored_columns_are_named_once(tmp_path):
    samples = "sample,reference,signal,Notes,ref genome,maskfile,notes2\na,ref.fa,pod5,,,,\nb,ref.fa,other,,,,\n"
    found = plan(tmp_path, input=samples, basecallers=BASECALLERS)
    (note,) = found["notes"]
    assert note.startswith("input.csv: ignored the columns 'notes', 'ref_genome'") and not found["problems"]
    assert "'maskfile' (did you mean 'mask'?)" in note


@pytest.mark.parametrize(
    ("models", "train", "names"),
    [
        ("starter,r/models/trained_dcm/model/", "false", ["starter", "trained_dcm"]),
        ("a/models/trained/model,b/models/trained", "false", ["a", "b"]),
        ("r/models/trained/model", "true", ["earlier_trained"]),
        ("./model", "false", ["model"]),
    ],
)
def test_a_trained_model_is_named_after_its_published_folder(tmp_path, models, train, names):
    found = plan(tmp_path, {"reference": "r.fa", "signal": "pod5", "models": models, "train": train})
    assert ([job["name"] for job in found["basecallers"]], found["problems"]) == (names, [])


def test_assemblies_come_with_or_without_reads(tmp_path):
    calls = "sample;name;reads;assembly;hours;hardware\na;FAST;;flye/a.fa;;\na;fast;;raven/a.fa;;\n"
    calls += "b;sup;;asm/b_*.gfa;1,5;A100\nc;sup;c.bam;c.fa;2;\n"
    matches = {"/lab/asm/b_*.gfa": ["/lab/asm/b_flye.gfa", "/lab/asm/b_raven.gfa"]}
    samples = SAMPLES + "b,ref.fa,\nc,ref.fa,\n"
    found = plan(tmp_path, found={"matches": matches}, input=samples, basecallers=BASECALLERS, calls=calls)
    assert not found["problems"] and [sample["has_reads"] for sample in found["samples"]] == [True, False, True]
    assert [(job["sample"], job["name"], job["label"], job["options"]) for job in found["assemblies"]] == [
        ("a", "fast", "flye", ""),
        ("a", "fast", "raven", ""),
        ("b", "sup", "flye", "--hours=1.5 --hardware=A100"),
        ("b", "sup", "raven", "--hours=1.5 --hardware=A100"),
        ("c", "sup", "assembly", ""),
    ]
    assert [(job["sample"], job["options"]) for job in found["calls"]] == [("c", "--hours=2.0")]


def test_two_different_hours_for_one_set_of_calls_are_refused(tmp_path):
    calls = "sample,name,assembly,hours\na,sup,flye.fa,2\na,sup,raven.fa,2\na,sup,canu.fa,3\n"
    (problem,) = plan(tmp_path, input="sample,reference\na,ref.fa\n", calls=calls)["problems"]
    assert problem.startswith("calls.csv, row 4, column 'hours': differs")


def test_an_assembly_is_neither_the_trusted_reference_nor_another_basecallers(tmp_path):
    samples = "sample,reference,truth\na,./sup.fa,\nb,sup.fa,own\nc,ref.fa,\n"
    calls = "sample,name,reads,assembly\na,hac,,hac.fa\na,sup,,sup.fa\nb,sup,b.bam,sup.fa\nc,hac,,c.fa\nc,sup,,c.fa\n"
    own_truth, shared = plan(tmp_path, input=samples, calls=calls)["problems"]
    assert own_truth.startswith("calls.csv, row 3, column 'assembly': /lab/sup.fa is also the trusted reference")
    assert shared.startswith("calls.csv, row 6, column 'assembly': /lab/c.fa is also an assembly of 'hac'")


def test_a_barcode_stays_as_typed_where_it_could_be_an_alias(tmp_path):
    samples = "sample,reference,signal,barcode,barcodes\na,r.fa,,1,\nb,r.fa,pod5,2,\nc,r.fa,pod5,3,t.tsv\n"
    calls = "sample,name,reads,barcode\na,x,run,\na,y,run,Alias\nb,x,run,\n"
    found = plan(tmp_path, input=samples, basecallers=BASECALLERS, calls=calls)
    assert [job["barcode"] for job in found["calls"]] == ["1", "Alias", None] and not found["problems"]
    by_folder, by_table = found["sources"]
    assert by_folder["folder"] == ["2", "barcode02"]
    assert (by_table["barcodes"], by_table["typed_barcodes"]) == (["barcode03"], ["3"])
