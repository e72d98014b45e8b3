"""What is drawn, and from which files, for runs that exist only as lists of file sizes."""

import json
import re

import pytest

from helpers import ROOT
from poremark import __version__
from poremark.planning import estimate
from poremark.planning.estimate import write_estimate
from poremark.planning.plan import make_plan
from poremark.planning.request import Request

GB = 10**9


@pytest.fixture
def planned(tmp_path):
    def plan(rows, files, remote=False, genome=4_000_000, suffix="pod5", **params):
        sheet = tmp_path / "samples.csv"
        sheet.write_text("sample,reference,signal,barcode,kit,role\n" + "".join(f"{row}\n" for row in rows))
        params = {name: str(value) for name, value in params.items()} | {"input": str(sheet), "models": "starter"}
        request = Request(version=__version__, params=params, folder=str(tmp_path), addresses={"input": str(sheet)})
        made = make_plan(request, {"input": sheet}, [ROOT / "conf/basecallers.toml"])
        assert not made.problems
        signal = {"names": [f"{n}.{suffix}" for n in range(len(files))], "sizes": files, "remote": remote}
        listings = {
            "signal": {source.id: signal for source in made.sources},
            "references": {truth.id: {"names": ["g.fa"], "sizes": [genome]} for truth in made.truths},
            "models": {},
            "calls": {},
        }
        (tmp_path / "plan.json").write_text(made.model_dump_json())
        (tmp_path / "listings.json").write_text(json.dumps(listings))
        write_estimate(tmp_path / "plan.json", tmp_path / "listings.json", [], tmp_path / "out", threads=1)
        return json.loads((tmp_path / "out/draws.json").read_text())["tasks"]

    return plan


def quotas(task):
    return [(quota["barcode"], quota["bases"]) for quota in task["request"]["quotas"]]


def test_a_local_run_is_drawn_across_all_its_files_and_all_takes_every_read(planned):
    (task,) = planned(["a,g.fa,run,,,"], [GB] * 1000)
    assert task["files"] == list(range(1000)) and quotas(task) == [(None, 400_000_000)]
    tasks = planned(["a,g.fa,run,,,both"], [GB] * 1000, max_bases="all", train=True)
    assert [file for task in tasks for file in task["files"]] == list(range(1000))
    assert len(tasks) > 100 and all(quotas(task) == [(None, None)] for task in tasks)


@pytest.mark.parametrize("costly", [{"remote": True}, {"suffix": "fast5"}])
def test_only_a_few_files_from_all_over_the_run_are_read_where_that_is_costly(planned, costly):
    (task,) = planned(["a,g.fa,run,,,"], [GB] * 1000, **costly)
    assert 10 < len(task["files"]) < 20 and {file // 100 for file in task["files"]} == set(range(10))
    assert task["request"]["scale"] == 1000 / len(task["files"]) and task["request"]["files_in_run"] == 1000
    # Evenly spaced files that prove to be tiny are not enough.
    sizes = [1000 if file in task["files"] else GB for file in range(1000)]
    (other,) = planned(["a,g.fa,run,,,"], sizes, **costly)
    assert sum(sizes[file] for file in other["files"]) > 10 * GB


def test_training_has_a_budget_of_its_own_and_a_target_depth_calls_little(planned):
    rows = ["a,g.fa,one,,,test", "b,g.fa,two,,,train", "c,g.fa,three,,,both"]
    tasks = planned(rows, [GB] * 100, train=True, max_bases="10M", max_training_bases="80M")
    assert [quotas(task)[0][1] for task in tasks] == [10_000_000, 80_000_000, 100_000_000]
    (task,) = planned(rows[:1], [GB] * 100, target_depth=5)
    assert task["request"]["quotas"][0]["longest_bases"] == 50_000_000


def test_a_kit_is_found_by_read_ends_only_beyond_the_budgets_and_a_fetched_run_is_shared_out(planned):
    rows = [f"s{number},g.fa,run,{number},SQK-NBD114-96," for number in range(1, 97)]
    (small,) = planned(rows, [GB])
    assert not small["by_read_ends"] and quotas(small) == [(None, None)]
    tasks = planned(rows, [GB] * 1000, remote=True, max_bases="50M")
    assert all(task["by_read_ends"] and len(task["files"]) <= 50 for task in tasks)
    assert sorted(file for task in tasks for file in task["files"]) == list(range(1000))
    assert sum(dict(quotas(task))["barcode96"] for task in tasks) == pytest.approx(50_000_000, abs=100)


def test_a_slower_processor_lengthens_the_estimate_but_not_a_cards_share(planned, tmp_path, monkeypatch):
    def hours(slowness, **params):
        monkeypatch.setattr(estimate, "slowness", lambda: slowness)
        planned(["a,g.fa,run,,,"], [GB] * 100, consensus="none", **params)
        return [
            float(found) for found in re.findall(r"(\S+) [CG]PU hours", (tmp_path / "out/estimate.txt").read_text())
        ]

    assert 2 < hours(4)[0] / hours(1)[0] <= 4
    assert hours(4, gpu=True)[1] == hours(1, gpu=True)[1]
