"""Editing a draft until no single-base change makes its reads more likely, under a pair hidden Markov model.

Column j of a read's matrices is the arrival at template base j; row i is the number of read bases used. Only a band
round the diagonal is kept, and each column is rescaled.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poremark.consensus.error_model import ADD, EVENTS, LOOKS_AHEAD, RUN_PLACES, SKIP, Probabilities, contexts
from poremark.support.dna import Codes
from poremark.support.kernels import kernel

F = np.float32
Floats = NDArray[np.float32]

_ROUNDS = 5
# An edit that fewer of the reads show is not considered.
MIN_SUPPORT = 0.12
_MIN_GAIN = 0.05
# One read that does not belong here can weigh no more than this, in natural log units.
_MAX_READ_WEIGHT = 7.0
_EDIT_SPACING = 8
# What each read adds for the longer of two homopolymers while a model is learned, and the lengths that it applies to.
_LEAN, _LEANING_RUNS = 0.12, (4, 10)
_FLOOR = F(1e-20)


class Lattice(NamedTuple):
    """One read against the template. Column j holds rows from `first_row[j]` on."""

    first_row: NDArray[np.int64]
    alpha: Floats
    beta: Floats
    growth: Floats


@kernel
def refine(
    template: Codes,
    bases: Codes,
    offsets: NDArray[np.int64],
    groups: Codes,
    model: Probabilities,
    counts: NDArray[np.float64],
) -> Codes:
    """Read r is `bases[offsets[r]:offsets[r + 1]]`, and errs as `model[groups[r]]` says. A group is usually a strand.

    Unless empty, `counts` gains the events seen against the result.
    """
    reads = [bases[offsets[r] : offsets[r + 1]] for r in range(len(groups))]
    for turn in range(_ROUNDS + 1):
        context = contexts(template)
        events = np.zeros((len(model), len(context), EVENTS), F)
        lattices = [_fill(reads[r], context, model[groups[r]], events[groups[r]]) for r in range(len(reads))]
        candidates = _candidates(template, events.sum(axis=0), len(reads))
        gains = np.zeros(len(candidates))
        for c in range(len(candidates) if turn < _ROUNDS else 0):
            position, end, new = _as_replacement(candidates[c, 0], candidates[c, 1])
            first, last, columns = _changed_columns(template, context, position, end, new)
            for r in range(len(reads)):
                change = _log_ratio(reads[r], lattices[r], first, last, columns, model[groups[r]])
                gains[c] += min(max(change, -_MAX_READ_WEIGHT), _MAX_READ_WEIGHT)
            if len(counts):
                gains[c] += _LEAN * len(reads) * _lengthening(template, candidates[c, 0], candidates[c, 1])
        if not (gains > _MIN_GAIN).any():
            break
        template = _apply_best(template, candidates, gains)
    for group in range(len(counts)):
        for j in range(len(context) - 1):
            counts[group, context[j]] += events[group, j]
    return template


@kernel
def weigh_replacements(
    template: Codes,
    bases: Codes,
    offsets: NDArray[np.int64],
    groups: Codes,
    model: Probabilities,
    given: NDArray[np.int64],
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The given replacements and then those that enough reads suggest, and how much likelier each makes each read.

    A replacement is a row of its start, its end, the number of new bases, and those bases. Reads are as in `refine`.
    """
    reads = [bases[offsets[r] : offsets[r + 1]] for r in range(len(groups))]
    context = contexts(template)
    events = np.zeros((len(context), EVENTS), F)
    lattices = [_fill(reads[r], context, model[groups[r]], events) for r in range(len(reads))]
    candidates = _candidates(template, events, len(reads))
    rows = np.zeros((len(given) + len(candidates), given.shape[1]), np.int64)
    rows[: len(given)] = given
    for c in range(len(candidates)):
        row = rows[len(given) + c]
        row[0], row[1], new = _as_replacement(candidates[c, 0], candidates[c, 1])
        row[2], row[3] = len(new), new.sum()
    log_ratios = np.empty((len(rows), len(reads)))
    for c, row in enumerate(rows):
        first, last, columns = _changed_columns(template, context, row[0], row[1], row[3 : 3 + row[2]].astype(np.uint8))
        for r in range(len(reads)):
            change = _log_ratio(reads[r], lattices[r], first, last, columns, model[groups[r]])
            log_ratios[c, r] = min(max(change, -_MAX_READ_WEIGHT), _MAX_READ_WEIGHT)
    return rows, log_ratios


@kernel
def _lengthening(template: Codes, position: int, event: int) -> int:
    """1 if an edit makes a homopolymer longer, -1 if shorter, and otherwise 0.

    Noisy reads call homopolymers short, and a model learned against such a consensus takes them to be right. Leaning
    the other way lets it find their deletions. Accurate reads outweigh the lean, and the final consensus has none.
    """
    run = 0
    while position + run < len(template) and template[position + run] == template[position]:
        run += 1
    change = -1 if event == SKIP else int(run > 0 and event == ADD + template[position])
    return change * (_LEANING_RUNS[0] <= max(run, run + change) <= _LEANING_RUNS[1])


@kernel
def _fill(read: Codes, context: NDArray[np.int32], model: Probabilities, events: Floats) -> Lattice:
    """The forward and backward matrices. Adds the expected number of each event at each base to `events`."""
    columns, rows = len(context), len(read) + 1
    width = min(rows, 2 * int(0.6 * np.sqrt(columns) + 0.5 * abs(rows - columns) + 3))
    first_row = np.minimum(np.maximum(np.arange(columns) * rows // columns - width // 2, 0), rows - width)
    alpha, beta, growth = np.empty((columns, width), F), np.empty((columns, width), F), np.ones(columns, F)
    added = np.empty((columns, width), F)
    # padded[i] is the base that leads into row i.
    padded = np.zeros(rows + 1, np.uint8)
    padded[1:rows] = read
    line = np.zeros(rows + 1, F)

    line[0] = 1
    for j in range(columns):
        first, p = first_row[j], model[context[j]]
        arriving, letters, here, after_adding = line[first:], padded[first:], alpha[j], added[j]
        total = F(0)
        for i in range(width):
            total += arriving[i]
        growth[j] = total + _FLOOR
        factor, carried = F(1) / growth[j], F(0)
        for i in range(width):
            here[i] = arriving[i] * factor + _FLOOR
            carried = here[i] + carried * p[np.uint64(ADD + letters[i])]
            after_adding[i] = carried
        carried = F(0)
        for i in range(width):
            arriving[i] = after_adding[i] * p[SKIP] + carried * p[letters[i]]
            carried = after_adding[i]
        arriving[width] = carried * p[letters[width]]

    line[:] = 0
    line[rows - 1] = 1
    for j in range(columns - 1, -1, -1):
        first, p = first_row[j], model[context[j]]
        following, letters, here, after_adding = line[first:], padded[first + 1 :], beta[j], added[j]
        is_last = j == columns - 1
        skip, call = (F(1), F(0)) if is_last else (p[SKIP], F(1))
        carried = total = F(0)
        for i in range(width - 1, -1, -1):
            base = letters[i]
            carried = (
                following[i] * skip + following[i + 1] * p[base] * call + carried * p[np.uint64(ADD + base)] + _FLOOR
            )
            here[i] = carried
        for i in range(width):
            total += alpha[j, i] * here[i]
        share, seen = F(1) / total, events[j]
        for i in range(width):
            if after_adding[i] * here[i] > F(0.01) * total:
                weight, base = after_adding[i] * share, letters[i]
                seen[SKIP] += weight * following[i] * skip * call
                seen[base] += weight * following[i + 1] * p[base] * call
                if i + 1 < width:
                    seen[ADD + base] += weight * here[i + 1] * p[ADD + base]
        total = F(0)
        for i in range(width):
            total += here[i]
        factor = F(1) / total
        for i in range(width):
            here[i] *= factor
            following[i] = here[i]
        following[width] = 0
    return Lattice(first_row, alpha, beta, growth)


@kernel
def _candidates(template: Codes, events: Floats, depth: int) -> NDArray[np.int64]:
    """Rows of (position, event) that enough reads show. Gaps that could slide along a run are pooled at its start."""
    support = events.copy()
    for j in range(len(template) - 1, -1, -1):
        base = template[j]
        support[j, base] = 0
        support[j, ADD + base] += support[j + 1, ADD + base]
        support[j + 1, ADD + base] = 0
        if j + 1 < len(template) and template[j + 1] == base:
            support[j, SKIP] += support[j + 1, SKIP]
            support[j + 1, SKIP] = 0
    return np.argwhere(support >= max(0.8, MIN_SUPPORT * depth))


@kernel
def _as_replacement(position: int, event: int) -> tuple[int, int, Codes]:
    """The stretch that an event replaces, and what with."""
    new = np.full(int(event != SKIP), event - ADD if event >= ADD else event, np.uint8)
    return position, position + (event < ADD), new


@kernel
def _replaced(template: Codes, position: int, end: int, new: Codes) -> Codes:
    return np.concatenate((template[:position], new, template[end:]))


@kernel
def _changed_columns(
    template: Codes, context: NDArray[np.int32], position: int, end: int, new: Codes
) -> tuple[int, int, NDArray[np.int32]]:
    """An edit replaces the columns from `first` up to `last` with the contexts given."""
    start = max(0, position - 2 * RUN_PLACES)
    beyond = max(position, end - 1)
    stop = min(len(template), beyond + 3 * RUN_PLACES)
    local = contexts(_replaced(template[start:stop], position - start, end - start, new))
    shift = len(local) - 1 - (stop - start)
    first, last = max(0, position - LOOKS_AHEAD), min(len(template), beyond + 3)
    while last < min(len(template), stop - LOOKS_AHEAD) and local[last - start + shift] != context[last]:
        last += 1
    return first, last, local[first - start : last - start + shift]


@kernel
def _log_ratio(
    read: Codes, lattice: Lattice, first: int, last: int, columns: NDArray[np.int32], model: Probabilities
) -> float:
    """How much likelier the read becomes if `columns` replace the template's own from `first` up to `last`."""
    width, top = lattice.alpha.shape[1], lattice.first_row[first]
    offset = lattice.first_row[last] - top
    line = np.zeros(offset + width, F)
    line[:width] = lattice.alpha[first]
    # Rows that the read cannot be on at this base add nothing, and most of the band is such rows.
    posterior = lattice.alpha[first] * lattice.beta[first]
    likely = np.flatnonzero(posterior > F(1e-5) * posterior.max())
    low, high = max(0, likely[0] - 2), min(len(line), likely[-1] + len(columns) + 6)
    line[:low] = line[high:] = 0
    letters = read[top:]
    for column in columns:
        p, carried = model[column], line[low]
        line[low] = carried * p[SKIP]
        for i in range(low + 1, high):
            base, before = letters[i - 1], carried
            carried = line[i] + before * p[np.uint64(ADD + base)]
            line[i] = carried * p[SKIP] + before * p[base]
    new = old = 1e-300
    for i in range(width):
        new += np.float64(line[offset + i]) * lattice.beta[last, i]
        old += np.float64(lattice.alpha[last, i]) * lattice.beta[last, i]
    for j in range(first + 1, last + 1):
        old *= lattice.growth[j]
    return np.log(new) - np.log(old + 1e-300)


@kernel
def _apply_best(template: Codes, candidates: NDArray[np.int64], gains: NDArray[np.float64]) -> Codes:
    """Make the gaining edits, except those too near a better one for their gains to add up."""
    chosen = np.full(len(template) + 1, -1)
    for c in np.argsort(-gains, kind="mergesort"):
        position = candidates[c, 0]
        if gains[c] > _MIN_GAIN and (chosen[max(0, position - _EDIT_SPACING) : position + _EDIT_SPACING + 1] < 0).all():
            chosen[position] = candidates[c, 1]
    for position in np.flatnonzero(chosen >= 0)[::-1]:
        template = _replaced(template, *_as_replacement(position, chosen[position]))
    return template
