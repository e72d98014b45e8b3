"""The page that travels with a trained model."""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from poremark.formats.results import Summary, plain
from poremark.formats.truth import TRUTH_SOURCES
from poremark.model.download import is_official_name


def write_model_card(path: Path, training: Summary, held_out: Sequence[Summary] = ()) -> None:
    """`held_out` has a row for each test sample, once the model has been compared with its parent."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("poremark.training", "."),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    fields = _fields_added_since_0_1(training) | plain(training)
    card = environment.get_template("model_card.md.j2")
    polisher = _dorado_polisher(fields["stock_model"] or "")
    path.write_text(
        card.render(fields, held_out=held_out, dorado_polisher=polisher, truth_sources=TRUTH_SOURCES), encoding="utf-8"
    )


def _fields_added_since_0_1(training: Summary) -> Summary:
    parent = training["parent"]
    stock = parent if parent and is_official_name(parent) else None
    return {
        "exported": True,
        "advice": None,
        "needs_dorado_2": False,
        "self_check": None,
        "ancestors": [],
        "rates_tried": [],
        "later_rounds": [],
        "has_record": None,
        "stock_model": stock,
    }


def _dorado_polisher(stock_model: str) -> str | None:
    """The polishing model that Dorado 1.4 takes for a stock model's calls without move tables."""
    found = re.fullmatch(r"dna_r10\.4\.1_e8\.2_400bps_(?:hac|sup)@v(4\.[23]|5\.[02])\.0", stock_model)
    return stock_model + ("_polish" if found[1] < "5" else "_polish_rl") if found else None
