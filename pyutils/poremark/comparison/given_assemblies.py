"""Choosing which of the user's assemblies stands for each basecaller."""

from collections.abc import Sequence

from poremark.formats.summaries import AssemblyScores

# An assembly that lacks this much more of the genome than another is worse, however few errors it has.
_CLEARLY_LESS = 0.05


def choose_assemblies(given: Sequence[AssemblyScores]) -> list[AssemblyScores]:
    """The best kind of assembly that every basecaller has, such as "autocycler", so that like meets like.

    Where they have no kind in common, each is represented by its best.
    """
    by_basecaller: dict[str, dict[str, AssemblyScores]] = {}
    for result in given:
        by_basecaller.setdefault(result.basecaller, {})[result.stage] = result
    own = list(by_basecaller.values())
    if kinds := [kind for kind in next(iter(own), ()) if all(kind in assemblies for assemblies in own)]:
        return _best([[assemblies[kind] for assemblies in own] for kind in sorted(kinds)])
    return [_best([[assemblies[kind]] for kind in sorted(assemblies)])[0] for assemblies in own]


def _best(choices: list[list[AssemblyScores]]) -> list[AssemblyScores]:
    covered = [min(result.reference_covered for result in choice) for choice in choices]
    whole = [choice for choice, share in zip(choices, covered, strict=True) if share >= max(covered) - _CLEARLY_LESS]
    return min(whole, key=lambda choice: sum(result.small_errors / result.scored_bases for result in choice))
