"""A comparison of two basecallers as cells of a table."""

from poremark.comparison.pairs import Pair
from poremark.formats.results import Summary, plain
from poremark.scoring.statistics import Estimate


def estimate_cells(estimate: Estimate, name: str, scale: float = 1) -> Summary:
    return plain({key: None if value is None else value * scale + 0.0 for key, value in estimate.named(name).items()})


def gain_cells(pair: Pair, name: str, units: str, scale: float = 1) -> Summary:
    return {units: pair.units, **estimate_cells(pair.gain, name, scale)}


def paired_row(sample: str, pair: Pair, gain: Summary) -> Summary:
    return {
        "sample": sample,
        "leader": pair.first,
        "basecaller": pair.second,
        **gain,
        "confidence": 1 - 2 * pair.tail,
        "leader_is": pair.outcome.value,
        **estimate_cells(pair.fewer_errors, "fewer_errors"),
        "compared_bases": pair.bases,
        **dict(zip(("leader_errors", "errors"), pair.errors, strict=True)),
        **dict(zip(("leader_delivered_bases", "delivered_bases"), pair.delivered, strict=True)),
    }
