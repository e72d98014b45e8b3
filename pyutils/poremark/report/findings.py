"""One conclusion about a sample or a study, in plain sentences."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from poremark.comparison.pairs import Outcome
from poremark.comparison.ranking import Ranking
from poremark.report import wording

GOOD, NEUTRAL, BAD = "good", "neutral", "bad"
READS, ASSEMBLIES, TRAINING = "Reads", "Assemblies", "Training"
ERRORS_OF = {READS: "read errors", ASSEMBLIES: "assembly errors"}
EQUIVALENT, UNDECIDED = "Equivalent accuracy", "Too little data to tell"
# One that is not part of a name, with its unit.
_NUMBER = re.compile(r"(?<!\S)\d[\d,.]*(?![\w@-])(?: [kMG]b| bases?| errors?)?")
_NAMED_SAMPLES = 5


@dataclass
class Finding:
    """`choice` is the basecaller to use, where the statistics single one out. `tone` colours the headline.

    `trade_off` says what the choice gains and loses, if it delivers clearly less than a rival. `samples` are
    those that it rests on. `gist` has its main figures in a few words.
    """

    topic: str
    headline: str
    sentences: list[str]
    cautions: list[str] = field(default_factory=list)
    choice: str | None = None
    tone: str = NEUTRAL
    command: str | None = None
    trade_off: str | None = None
    gist: str | None = None
    samples: list[str] = field(default_factory=list)


def decision(topic: str, ranking: Ranking) -> Finding:
    """The headline for two or more basecallers."""
    if ranking.winner:
        trade_off = wording.trade_off(ranking.costliest)
        headline = f"Use {ranking.winner}" + (f": {trade_off}" if trade_off else "")
        return Finding(topic, headline, [], choice=ranking.winner, tone=GOOD, trade_off=trade_off)
    outcomes = {pair.outcome for pair in ranking.unbeaten}
    if outcomes & {Outcome.WORSE, Outcome.MIXED, Outcome.DEPENDS}:
        return Finding(topic, "No clear winner", [])
    best = [ranking.order[0], *(pair.second for pair in ranking.unbeaten)]
    headline = EQUIVALENT if outcomes == {Outcome.EQUIVALENT} else UNDECIDED
    if len(best) < len(ranking.order):
        headline += f" {'of' if headline == EQUIVALENT else 'between'} {wording.listed(best, 3)}"
    return Finding(topic, headline + yields_apart(ranking), [])


def cautions_by_sample(cautions: Iterable[tuple[str, str]], samples: Collection[str]) -> list[tuple[list[str], str]]:
    """From pairs of a sample and a caution: each kind of caution once, with its samples, the commonest first.

    Cautions that differ only in their numbers are of one kind, for which the first stands.
    """
    kinds: dict[str, dict[str, str]] = {}
    for sample, caution in cautions:
        kinds.setdefault(_NUMBER.sub("", caution), {}).setdefault(sample, caution)
    worded = []
    for own in sorted(kinds.values(), key=len, reverse=True):
        sample, caution = next(iter(own.items()))
        example = f" (figures of {sample})" * (len(set(own.values())) > 1)
        names = "Every sample" if own.keys() == set(samples) else wording.listed(list(own), _NAMED_SAMPLES)
        worded.append((list(own), f"{names}{example}: {caution}"))
    return worded


def yields_apart(ranking: Ranking) -> str:
    """Where accuracy settles nothing, a clear difference in yield belongs in the headline."""
    delivered = {pair.second: pair.delivered[1] for pair in ranking.unbeaten}
    delivered[ranking.order[0]] = ranking.closest.delivered[0]
    least, most = min(delivered, key=delivered.__getitem__), max(delivered.values())
    loss = 1 - delivered[least] / most if most else 0
    return f"; {least} delivers {wording.share(loss)} fewer bases" if loss >= ranking.closest.clear_loss else ""


def among_many(ranking: Ranking) -> list[str]:
    """What there is to add about three or more basecallers."""
    if len(ranking.order) < 3:
        return []
    leader, closest, costliest = ranking.order[0], ranking.closest, ranking.costliest
    if ranking.winner:
        sentences = [f"{closest.second} is its nearest rival."]
        if costliest.loses_bases and costliest is not closest:
            sentences.append(f"Against {costliest.second} it makes {wording.errors_and_yield(costliest)}.")
        return sentences
    beaten = [pair.second for pair in ranking.pairs if pair.outcome == Outcome.BETTER]
    sentences = [f"{leader} does beat {wording.listed(beaten)}."] if beaten else []
    widened = closest.outcome != Outcome.EQUIVALENT and closest.fewer_errors.low is not None
    return sentences + [f"The range is widened, to allow for picking among {len(ranking.order)}."] * widened
