"""Choosing the figures of `catalogue/` that have data, and the tables that the page needs for them."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files

import pandas as pd

from poremark.formats.results import Summary

HEADLINE_TITLES = {"errors": "Read accuracy", "median": "Median read identity", "mean": "Mean read accuracy"}
_PARTS = ("scores", "training_and_inputs")
Tables = Mapping[str, pd.DataFrame]


def choose_figures(tables: Tables, headline: str) -> dict[str, list[Summary]]:
    """By section. A figure's `samples` are those for which it has something to draw."""
    text = "".join(files(__package__).joinpath(f"catalogue/{name}.toml").read_text(encoding="utf-8") for name in _PARTS)
    sections: dict[str, list[Summary]] = {}
    text = text.replace("{duplex measure}", HEADLINE_TITLES["mean" if headline == "mean" else "median"])
    for section, figures in tomllib.loads(text.replace("{headline}", HEADLINE_TITLES[headline])).items():
        for figure in figures:
            table = tables[figure["table"]]
            if len(table):
                table = table.dropna(subset=_plotted_columns(figure))
            if len(table) and ("needs" not in figure or table[figure["needs"]].nunique() > 1):
                samples = None if figure.get("overall") else sorted(table["sample"].unique())
                sections.setdefault(section, []).append(figure | {"samples": samples})
    return sections


def _plotted_columns(figure: Summary) -> list[str]:
    return [figure[axis]["column"] for axis in ("x", "y", "value") if "column" in figure.get(axis, {})]


def embedded_tables(figures: list[Summary], tables: Tables) -> dict[str, pd.DataFrame]:
    """A list that grows with the genome is cut short, and its figure's guide then says so."""
    embedded: dict[str, pd.DataFrame] = {}
    for figure in figures:
        extras = [figure.get("bands"), *(figure[key]["table"] for key in ("tick", "legend_note") if key in figure)]
        embedded |= {name: tables[name] for name in [figure["table"], *extras] if name and len(tables[name])}
        if "most_rows" in figure:
            whole = tables[figure["table"]]
            embedded[figure["table"]] = whole.groupby("sample").head(figure["most_rows"])
            if len(embedded[figure["table"]]) < len(whole):
                figure["guide"] += (
                    f" This page holds the first {figure['most_rows']}; tables/{figure['table']}.tsv has them all."
                )
    return embedded
