"""The self-contained HTML page."""

import base64
import gzip
import json
import re
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from poremark import __version__
from poremark.formats.results import Summary, write_frame
from poremark.report.contents import Contents
from poremark.report.figures import Figure, Listing
from poremark.report.section import Tables
from poremark.report.short_names import short_names
from poremark.report.study import Study
from poremark.report.wording import CLASS_NAMES

# Okabe and Ito's colours and some of Paul Tol's. Markers, and among many also numbers, tell basecallers apart too.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"),
    *("#56b4e9", "#332288", "#999933", "#882255", "#555555"),
    *("#44aa99", "#ee99aa", "#117733", "#aa4499", "#ddcc77"),
    *("#88ccee", "#994455", "#004488", "#997700", "#000000"),
)
_SCRIPTS = ("formats", "layout", "charts", "matrix", "tables", "export", "page")
# As `wording.identity` writes it.
_IDENTITY = re.compile(r"(\d+\.\d+% \((Q\d+\.\d)\))")


def render_page(study: Study, contents: Contents, written: Path) -> str:
    """Figures are drawn in the browser, from the text of their tables in the folder `written`."""
    tables = contents.tables
    sections = {title: shown for title, all_of in contents.figures.items() if (shown := list(_shown(all_of, tables)))}
    figures = [figure for section in sections.values() for figure in section]
    colours = {name: _COLOURS[number % len(_COLOURS)] for number, name in enumerate(study.basecallers)}
    data = {
        "figures": figures,
        "tables": _texts((figure for found in contents.figures.values() for figure in found), tables, written),
        "samples": list(study.samples),
        "rankings": [[n for board in boards for n in board.basecallers] for boards in contents.leaderboards.values()],
        "basecallers": list(colours.items()),
        "labels": [*short_names(study.basecallers).items(), *short_names(list(study.samples)).items()],
        "palette": _COLOURS,
        "classes": list(CLASS_NAMES.items()),
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["on_either_scale"] = _on_either_scale
    return environment.get_template("report.html.j2").render(
        vars(contents),
        first_sample=_first_sample(study),
        study=study,
        sections=sections,
        colours=colours,
        data=_packed(data),
        version=__version__,
        style=_asset(__package__, "static/report.css"),
        plotly=_asset("plotly", "package_data/plotly.min.js"),
        scripts=[_asset(__package__, f"static/{name}.js") for name in _SCRIPTS],
    )


def _shown(figures: Iterable[Figure], tables: Tables) -> Iterator[Summary]:
    """Those that have data, as the script takes them. `samples` are those for which there is something to draw."""
    for figure in figures:
        table = tables[figure.table]
        table = table.dropna(subset=figure.plotted) if len(table) else table
        if len(table) and (not figure.needs or table[figure.needs].nunique() > 1):
            guide = figure.guide
            if isinstance(figure, Listing) and len(_first_rows(figure, table)) < len(table):
                guide += f" This page holds the first {figure.most_rows}; tables/{figure.table}.tsv has them all."
            samples = None if figure.overall else sorted(table["sample"].unique())
            yield figure.for_script() | {"samples": samples, "guide": guide}


def _texts(figures: Iterable[Figure], tables: Tables, written: Path) -> dict[str, str]:
    paths: dict[str, Path] = {}
    for figure in figures:
        paths |= {name: written / f"{name}.tsv" for name in [figure.table, *figure.other_tables] if len(tables[name])}
        if isinstance(figure, Listing) and figure.most_rows and figure.table in paths:
            paths[figure.table] = written.with_name(f"{figure.table}.tsv")
            write_frame(paths[figure.table], _first_rows(figure, tables[figure.table]))
    return {name: path.read_bytes().decode() for name, path in paths.items()}


def _first_rows(figure: Listing, table: pd.DataFrame) -> pd.DataFrame:
    return table.groupby("sample").head(figure.most_rows) if figure.most_rows else table


def _first_sample(study: Study) -> str:
    """The page opens on a sample that a model was trained for, if there is one."""
    trained_on = [trial.sample for s in study.samples.values() for trial in s.trials if trial.model.inside_group]
    return "".join([*trained_on, *study.samples][:1])


def _on_either_scale(text: str) -> Markup:
    """A sentence whose identities follow the reader's choice of percent or Phred."""
    return Markup(
        _IDENTITY.sub(r'<span class="in-percent">\1</span><span class="in-phred">\2</span>', str(escape(text)))
    )


def _packed(data: Summary) -> str:
    """Small, and free of any character that HTML or a script could act on."""
    return base64.b64encode(gzip.compress(json.dumps(data).encode(), 6, mtime=0)).decode()


def _asset(package: str, path: str) -> Markup:
    return Markup(files(package).joinpath(path).read_text(encoding="utf-8"))
