"""Many basecallers with ONT's long names, one release date and reads of one length, on screen and on paper."""

import random
import re
import shutil

import pytest

from helpers import run
from poremark.report.short_names import short_names

NAMES = [f"dna_r10.4.1_e8.2_400bps_{size}@v{n}.0.0" for n in (3, 4, 5) for size in ("fast", "hac", "sup")]
# The texts of a figure that reach beyond it.
CLIPPED = """() => [...document.querySelectorAll(".plot text")].filter((text) => {
    const own = text.getBoundingClientRect(), plot = text.closest(".plot").getBoundingClientRect();
    return own.width && (own.left < plot.left - 1 || own.right > plot.right + 1 || own.top < plot.top - 1);
}).map((text) => text.closest("figure").id + ": " + text.textContent)"""


def test_shortened_names_keep_what_differs():
    assert list(short_names(NAMES[6:]).values()) == ["…fast@v5.0.0", "…hac@v5.0.0", "…sup@v5.0.0"]
    names = [f"{size}_calls_from_the_second_flow_cell" for size in ("hac", "sup")]
    assert [label[:3] for label in short_names(names).values()] == ["hac", "sup"]
    assert short_names(["hac", "sup"]) == {}


def test_no_two_names_are_shortened_alike():
    rng, parts = random.Random(1), ["dna", "r10.4.1", "r9.4.1", "e8.2", "400bps", "260bps", "hac", "sup", "x" * 30]
    for _ in range(300):
        names = list({"_".join(rng.choices(parts, k=rng.randrange(1, 8))) for _ in range(8)})
        labels = short_names(names)
        assert len({labels.get(name, name) for name in names}) == len(names)


@pytest.fixture(scope="module")
def page(module_results, open_report):
    for number, name in enumerate(NAMES):
        for sample in ("one", "two"):
            reads = module_results.add("poor" if number else "good", name, sample, speed=module_results.speed(1e5))
            (reads / "histograms.tsv").write_text("measure\tscale\tbin\treads\nlength\tlog10\t136\t120\n")
            module_results.add("dirty" if number else "clean", name, sample)
            module_results.add("dirty" if number else "clean", name, sample, stage="plain", strand_disagreements=12)
    folder = module_results.report(plan={"release_dates": dict.fromkeys(NAMES, "2024-05-21")})
    return open_report(folder / "report.html")


def test_each_basecaller_has_its_own_label_shape_and_number(page):
    labels = page.locator("#figure-read-accuracy .ytick text").all_text_contents()
    assert sorted(labels) == sorted("…" + name.rpartition("_")[2] for name in NAMES)
    traces = page.eval_on_selector("#figure-homopolymers .plot", "plot => plot.data")
    assert len({trace["marker"]["symbol"][0] for trace in traces}) == len(NAMES)
    ranking = [
        re.match(r"(\d+)(.*)", row).groups() for row in page.locator("#overall-ranking .name").all_text_contents()
    ]
    assert ranking[0] == ("1", NAMES[0])
    assert {trace["name"] for trace in traces} == {f"{place}. …{name.rpartition('_')[2]}" for place, name in ranking}


def test_axes_span_equal_dates_and_equal_lengths(page):
    dates = page.locator("#figure-read-release .xtick text").all_text_contents()
    assert len(dates) > 1 and all(re.search(r"[A-Z][a-z]{2} ", date) and ":" not in date for date in dates)
    assert len(set(page.locator("#figure-read-lengths .xtick text").all_text_contents())) > 2


def test_paper_holds_every_number_of_the_leaderboards(page, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext on PATH")
    last_column = page.locator(".leaderboard td:last-child span").all_text_contents()
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = run("pdftotext", "-layout", tmp_path / "report.pdf", "-").stdout.splitlines()
    ends = [line.rstrip() for line in printed]
    for text in set(last_column):
        assert sum(line.endswith(" " + text) for line in ends) >= last_column.count(text)


def test_a_phone_clips_no_text_and_keeps_the_numbers_of_heat_maps(page):
    page.wait_for_selector("body[data-state=drawn]")
    assert page.evaluate(CLIPPED) == []
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
    page.wait_for_selector("body[data-state=drawn]")
    assert page.evaluate(CLIPPED) == []
    heat_map = page.locator("#figure-substitutions")
    assert heat_map.locator(".heatmap-label").count() == 12 * len(NAMES) and heat_map.locator(".colorbar").count()
