"""The page in a real browser, with a result of every kind and names that try to be markup, script and formulas."""

import math
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from helpers import summary, table
from poremark.report.collection import load_study
from poremark.report.contents import gather_contents
from poremark.report.locations import Locations

SAMPLE = '</script><img src=x onerror="window.hacked=1">'
FORMULA, MARKUP, NUMERIC = "=1+1", '<a href="x">%{x}</a>', "01"
# `test_study.py` draws these.
NEEDING_A_STUDY = {"pooled-assemblies", "pooled-reads", "assembly-matrix", "against-the-rest", "given", "hours"}
NEEDING_A_STUDY |= {"changed-gene-counts", "broken-gene-counts", "repeat-distance", "changed-genes", "gene-matrix"}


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
    drawn = {"source": "calls", "method": "random", "budget": 10**6, "files": 4, "files_read": 4}
    drawn |= {"reads": 300, "bases": 10**6, "reads_available": 9000, "bases_available": 3 * 10**7}
    results.add_selection(SAMPLE, "DNA, Simulated, 4000 Hz", drawn=drawn)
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
def browsing(folder, open_report):
    return open_report(folder / "report.html")


def settle(page):
    page.wait_for_selector("body[data-state=drawn]")


@pytest.fixture
def page(browsing):
    settle(browsing)
    yield browsing
    assert not browsing.evaluate("window.hacked")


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
        card = page.locator(".sample:visible article p").first.inner_text()
        assert re.search(r"Its accuracy there is " + (r"Q\d" if scale == "Phred" else r"[\d.]+%"), card)


def test_the_methods_describe_the_draw_and_the_demultiplexing(folder):
    methods = summary(folder)["methods"]["text"]
    assert "300 of 9,000 reads were drawn at random" in methods and "1 of 13 reads stayed unclassified" in methods


def test_hiding_a_class_takes_it_out_of_the_total(page, folder):
    figure, total = page.locator("#figure-consensus-classes"), ".annotation-text"
    rows = [row for row in table(folder / "tables/consensus_error_classes.tsv") if row["basecaller"] != MARKUP]
    rates = {row["error_class"]: float(row["errors_per_mb"]) for row in rows}
    for shown in (sum(rates.values()) - rates["substitution"], sum(rates.values())):
        figure.locator(".traces", has_text="substitution").locator(".legendtoggle").click()
        expect(figure.locator(total).last).to_have_text(f"{shown:,.0f}", timeout=60_000)
        # Two quick clicks would be a double click.
        page.wait_for_timeout(400)


def test_a_motif_cell_shows_how_few_errors_it_rests_on(page, folder):
    cells = page.locator("#figure-known-motifs .heatmap-label").all_text_contents()
    (row,) = (
        row for row in table(folder / "tables/known_motifs.tsv") if (row["basecaller"], row["name"]) == (MARKUP, "CHH")
    )
    assert any(cell.startswith(f"({float(row['enrichment']):.1f}×){row['errors']} error") for cell in cells)


def test_a_mark_leads_to_its_errors_which_can_be_searched_and_sorted(page):
    sites = page.locator("#figure-error-sites")
    positions = sites.locator("tbody td.number")
    page.locator("#figure-false-substitutions .point").first.click(force=True)
    expect(positions).to_have_count(2, timeout=60_000)
    sites.get_by_role("button", name="Position").click()
    assert positions.all_inner_texts() == ["20,501", "3,301"]
    sites.locator(".chip").click()
    sites.get_by_role("searchbox").fill("PLAIN 20501")
    assert positions.all_inner_texts() == ["20,501"] * 2


def test_downloads_are_the_published_tables_and_valid_svg(page, folder):
    saved = {}
    for kind in ("tsv", "svg"):
        with page.expect_download() as download:
            page.click(f"#figure-read-accuracy [data-download={kind}]")
        saved[kind] = download.value.path()
    assert saved["tsv"].read_bytes() == (folder / "tables/read_accuracy.tsv").read_bytes()
    assert "'=1+1" in [row["basecaller"] for row in table(saved["tsv"])]
    assert MARKUP in list(ElementTree.parse(saved["svg"]).getroot().itertext())


def test_an_svg_stands_alone_and_keeps_the_zoom(page):
    def exported(figure):
        with page.expect_download() as download:
            page.click(f"#figure-{figure} [data-download=svg]")
        return list(ElementTree.parse(download.value.path()).getroot().itertext())

    words = {"Chunks seen", "Loss", "validation", "training", "end of a subset", "Loss during training: all samples"}
    assert words <= set(exported("training-loss"))
    assert {"30k", "held out from training", f"Errors along the genome: {SAMPLE}"} <= set(exported("along-genome"))
    (area := page.locator("#figure-along-genome .nsewdrag")).scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 3, box["y"] + 20, steps=3)
    page.mouse.up()
    zoomed = exported("along-genome")
    assert "10k" in zoomed and "30k" not in zoomed


def test_firefox_draws_every_figure(page, folder, tmp_path):
    if not (firefox := shutil.which("firefox-esr")):
        pytest.skip("needs firefox-esr on PATH")
    watcher = """<script>
    onerror = (message) => dump(`result: ${message}\\n`);
    setInterval(() => document.body.dataset.state === "drawn" && dump(`result: ${all(".main-svg").length}\\n`), 200);
    </script>"""
    (tmp_path / "page.html").write_text((folder / "report.html").read_text() + watcher)
    settings = {"browser.dom.window.dump.enabled": "true", "network.manage-offline-status": "false"}
    (tmp_path / "user.js").write_text("".join(f'user_pref("{name}", {value});\n' for name, value in settings.items()))
    command = ["timeout", "300", firefox, "--headless", "--offline", "--profile", tmp_path, tmp_path / "page.html"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as browser:
        result = next((line for line in browser.stdout if line.startswith("result: ")), None)
        browser.terminate()
    assert result == f"result: {page.locator('.main-svg').count()}\n"


def test_another_sample_leaves_out_what_it_lacks_and_fits_a_phone(page):
    page.locator("#overview").get_by_text("lonely").click()
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
    settle(page)
    assert page.locator("#figure-read-accuracy .ytick text").all_text_contents() == [NUMERIC]
    assert page.locator("#assemblies").is_hidden() and page.locator("#cost").is_hidden()
    assert page.get_by_role("link", name="Methods").is_visible()


def test_a_reload_keeps_the_sample_and_the_scale(page):
    page.select_option("#sample", label="lonely")
    page.get_by_role("button", name="Phred").click()
    page.reload()
    settle(page)
    assert page.locator(".sample:visible h2").inner_text() == "lonely"
    assert page.locator("#figure-read-accuracy .textpoint").text_content().startswith("Q")
