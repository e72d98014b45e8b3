"""The page in a real browser, with a result of every kind and names that try to be markup, script and formulas."""

import math
import shutil
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

from helpers import summary, table
from poremark.report.collection import load_study
from poremark.report.contents import gather_contents
from poremark.report.locations import Locations

SAMPLE = '</script><img src=x onerror="window.hacked=1">'
FORMULA, MARKUP, NUMERIC = "=1+1", '<a href="x">%{x}</a>', "01"
NEEDING_A_STUDY = {"pooled-assemblies", "pooled-reads", "assembly-matrix", "given", "hours"}
NEEDING_A_STUDY |= {"changed-gene-counts", "broken-gene-counts", "repeat-distance", "changed-genes"}


@pytest.fixture(scope="module")
def folder(module_results):
    results = module_results
    for name, reads, assembly, rate in [(FORMULA, "poor", "dirty", 9e5), (MARKUP, "good", "clean", 1e5)]:
        motifs = results.add(reads, name, SAMPLE, speed=results.speed(rate)) / "motifs.tsv"
        motifs.write_text(motifs.read_text() + "CCWGG\t2\t80\t0.2\t0.02\t0.02\t10\t-50\n")
        results.add(assembly, name, SAMPLE)
        results.add(assembly, name, SAMPLE, stage="plain", strand_disagreements=3)
    results.add("poor", NUMERIC, SAMPLE, speed=results.speed(2e7))
    results.add("polished", FORMULA, SAMPLE, stage="racon")
    results.add("partial", NUMERIC, SAMPLE, duplex=True, duplex_rate=0.3)
    results.add("twin", NUMERIC, "lonely")
    results.add_training(MARKUP, FORMULA, SAMPLE)
    results.add_selection(SAMPLE, "DNA, Simulated, 4000 Hz")
    results.write("barcodes", {"run": "flowcell", "shard": "1", "counts": {"barcode01": 5, "unclassified": 1}})
    results.write("barcodes", {"run": "flowcell", "shard": "2", "counts": {"barcode01": 7}})
    results.write(
        "depth",
        {
            "sample": SAMPLE,
            "basecaller": MARKUP,
            "depths": [5, 10],
            "reference": summary(results.scored / "good")["reference"],
        },
        depth_tsv="depth\treplicate\tscored_bases\tsmall_errors\tsmall_q_score\n5\t1\t9000\t9\t30\n10\t1\t9000\t0\t33.9\n",
    )
    failure = {"sample": SAMPLE, "basecaller": "<i>guppy", "stage": "basecalling", "message": "no licence"}
    return results.report(plan={"release_dates": {FORMULA: "2019-01-01", MARKUP: "2024-05-01"}}, failures=[failure])


@pytest.fixture(scope="module")
def browsing(folder):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        complaints = []
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "blob:", "data:")) or complaints.append(request.url),
        )
        page.goto((folder / "report.html").as_uri())
        yield page, complaints


def settle(page):
    page.wait_for_selector("body[data-state=drawn]")


@pytest.fixture
def page(browsing):
    page, complaints = browsing
    settle(page)
    yield page
    assert not complaints and not page.evaluate("window.hacked")


def plotted(page, figure, axis):
    return page.eval_on_selector(f"#figure-{figure} .plot", f"plot => plot.data.flatMap(trace => trace.{axis})")


def test_every_figure_is_drawn(page, folder):
    figures = [
        figure
        for section in gather_contents(load_study([folder], None, None, Locations(folder, False))).figures.values()
        for figure in section
    ]
    marks = ".point, .points path, .js-line, .hm image, tbody tr"
    drawn = page.eval_on_selector_all(
        "figure:not([hidden])", f"boxes => boxes.filter(b => b.querySelector('{marks}')).map(b => b.id)"
    )
    assert drawn == [f"figure-{figure.id}" for figure in figures if figure.id not in NEEDING_A_STUDY]
    assert len(drawn) > 30 and plotted(page, "barcodes", "x") == [12, 1]


def test_first_screen_shows_the_verdict_and_what_weakens_it(page, folder):
    verdict = summary(folder)["verdict"]
    assert page.inner_text("h1") == verdict["answer"] == f"Use {MARKUP} for reads and assemblies of {SAMPLE}"
    assert page.locator(".sample:visible article h3").all_inner_texts() == [
        f["headline"] for f in verdict["samples"][SAMPLE]
    ]
    assert f"<i>guppy on {SAMPLE}, at basecalling: no licence" in page.inner_text("#failures")
    assert "The data is simulated" in page.inner_text("#simulated")


def test_names_stay_text(page):
    assert page.locator("#figure-read-accuracy .ytick text").all_text_contents() == [MARKUP, NUMERIC, FORMULA]
    assert page.locator("#figure-suspect-truth td").first.inner_text() == "=chr<b>1"
    assert page.locator("main img, main a, main td b").count() == 0


def test_leaderboard_sorts_by_value(page):
    for column, expected in [
        ("Bases a second", [NUMERIC, FORMULA, MARKUP]),
        ("Bases a second", [MARKUP, FORMULA, NUMERIC]),
        ("Small errors", [FORMULA, MARKUP]),
        ("Small errors", [MARKUP, FORMULA]),
    ]:
        board = page.locator(".leaderboard:visible", has_text=column)
        board.get_by_role("button", name=column).click()
        assert board.locator("tbody th").all_inner_texts() == expected


def test_scale_switch(page, folder):
    identity = max(
        float(row["identity"]) for row in table(folder / "tables/read_accuracy.tsv") if row["sample"] == SAMPLE
    )
    score = -10 * math.log10(1 - identity)
    for scale, text, place in [("Phred", f"Q{score:.1f}", score), ("Percent", f"{identity:.2%}", 100 * identity)]:
        page.get_by_role("button", name=scale, exact=True).click()
        settle(page)
        assert text in page.locator(".leaderboard:visible").first.inner_text()
        assert max(plotted(page, "read-accuracy", "x")) == pytest.approx(place)


def test_downloads_are_the_published_tables_and_valid_svg(page, folder):
    saved = {}
    for kind in ("tsv", "svg"):
        with page.expect_download() as download:
            page.click(f"#figure-read-accuracy [data-download={kind}]")
        saved[kind] = download.value.path()
    assert saved["tsv"].read_bytes() == (folder / "tables/read_accuracy.tsv").read_bytes()
    assert "'=1+1" in [row["basecaller"] for row in table(saved["tsv"])]
    assert MARKUP in list(ElementTree.parse(saved["svg"]).getroot().itertext())


def test_another_sample_leaves_out_what_it_lacks_and_fits_a_phone(page):
    page.locator("#overview").get_by_text("lonely").click()
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
    settle(page)
    assert page.locator("#figure-read-accuracy .ytick text").all_text_contents() == [NUMERIC]
    assert page.locator("#assemblies").is_hidden() and page.locator("#speed").is_hidden()
    page.set_viewport_size({"width": 1280, "height": 720})
    page.select_option("#sample", label=SAMPLE)
