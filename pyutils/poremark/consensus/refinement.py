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
# An unsigned index spares the test for a negative one.
U = np.uint64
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
# Its square must be a normal number, since smaller ones are slow to multiply.
_FLOOR = F(1e-18)


class Lattice(NamedTuple):
    """One read against the template. Column j holds rows from `first_row[j]` on."""

    first_row: NDArray[np.int64]
    alpha: Floats
    beta: Floats
    growth: Floats
    # For each column: the sum of alpha times beta, and the first and last rows that add much to it.
    totals: Floats
    likely_rows: NDArray[np.int64]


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
    line = np.empty(np.diff(offsets).max() + 1, F)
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
                change = _log_ratio(reads[r], lattices[r], first, last, columns, model[groups[r]], line)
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
    line = np.empty(np.diff(offsets).max() + 1, F)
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
            change = _log_ratio(reads[r], lattices[r], first, last, columns, model[groups[r]], line)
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
    added, totals, likely_rows = np.empty((columns, width), F), np.empty(columns, F), np.empty((columns, 2), np.int64)
    # padded[i] is the base that leads into row i.
    padded = np.zeros(rows + 1, np.uint8)
    padded[1:rows] = read
    line = np.zeros(rows + 1, F)

    # Each row must wait for the one before, so the sums share that loop, in which they cost nothing.
    line[0], total = 1, F(1)
    for j in range(columns):
        first, kind = U(first_row[j]), U(context[j])
        growth[j] = total + _FLOOR
        factor, skip = F(1) / growth[j], model[kind, SKIP]
        shift, carried, total = first_row[min(j + 1, columns - 1)] - first_row[j], F(0), F(0)
        for i in range(width):
            row, before = first + U(i), carried
            base, arrived = padded[row], line[row] * factor + _FLOOR
            carried = arrived + before * model[kind, U(ADD + base)]
            leaving = carried * skip + before * model[kind, base]
            alpha[j, i], added[j, i], line[row] = arrived, carried, leaving
            total += leaving if i >= shift else F(0)
        beyond = first + U(width)
        line[beyond] = carried * model[kind, padded[beyond]]
        total += line[beyond] if 0 < shift <= width else F(0)

    line[:] = 0
    line[rows - 1] = 1
    for back in range(columns):
        at = U(columns - 1 - back)
        first, kind = U(first_row[at]), U(context[at])
        skip, call = (model[kind, SKIP], F(1)) if back else (F(1), F(0))
        below, carried, total, onward, peak = line[first + U(width)] * call, F(0), F(0), F(0), F(0)
        for step in range(width):
            place = U(width - 1 - step)
            base, level = padded[first + place + U(1)], line[first + place]
            carried = (level * skip + below * model[kind, base] + _FLOOR) + carried * model[kind, U(ADD + base)]
            beta[at, place], below, posterior = carried, level * call, alpha[at, place] * carried
            total, onward, peak = total + posterior, onward + carried, max(peak, posterior)
        lowest, highest, least = 0, width - 1, F(1e-5) * peak
        while lowest < highest and alpha[at, U(lowest)] * beta[at, U(lowest)] <= least:
            lowest += 1
        while highest > lowest and alpha[at, U(highest)] * beta[at, U(highest)] <= least:
            highest -= 1
        totals[at], likely_rows[at, 0], likely_rows[at, 1] = total / onward, lowest, highest
        share, factor = F(1) / total, F(1) / onward
        for i in range(lowest, width):
            place, row = U(i), first + U(i)
            if added[at, place] * beta[at, place] > F(0.01) * total:
                weight, base = added[at, place] * share, padded[row + U(1)]
                events[at, SKIP] += weight * line[row] * skip * call
                events[at, base] += weight * line[row + U(1)] * model[kind, base] * call
                if i + 1 < width:
                    events[at, U(ADD + base)] += weight * beta[at, place + U(1)] * model[kind, U(ADD + base)]
            elif i > highest:
                break
        for i in range(width):
            beta[at, i] *= factor
            line[first + U(i)] = beta[at, i]
        line[first + U(width)] = 0
    return Lattice(first_row, alpha, beta, growth, totals, likely_rows)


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
    read: Codes, lattice: Lattice, first: int, last: int, columns: NDArray[np.int32], model: Probabilities, line: Floats
) -> float:
    """How much likelier the read becomes if `columns` replace the template's own from `first` up to `last`.

    `line` is scratch space that is longer than the read.
    """
    alpha, beta = lattice.alpha, lattice.beta
    width, top = alpha.shape[1], lattice.first_row[first]
    offset = lattice.first_row[last] - top
    # Rows that the read cannot be on at this base add nothing, and most of the band is such rows.
    lowest, highest = lattice.likely_rows[first, 0], lattice.likely_rows[first, 1]
    low, high = max(0, lowest - 2), min(offset + width, highest + len(columns) + 6)
    for i in range(low, high):
        line[U(i)] = alpha[U(first), U(i)] if i < width else F(0)
    for column in columns:
        carried, skip = line[U(low)], model[U(column), SKIP]
        line[U(low)] = carried * skip
        for i in range(low + 1, high):
            base, before = read[U(top + i - 1)], carried
            carried = line[U(i)] + before * model[U(column), U(ADD + base)]
            line[U(i)] = carried * skip + before * model[U(column), base]
    new, old = 1e-300, 1e-300 + np.float64(lattice.totals[last])
    for i in range(max(low, offset), high):
        new += np.float64(line[U(i)]) * beta[U(last), U(i - offset)]
    for j in range(first + 1, last + 1):
        old *= lattice.growth[U(j)]
    return np.log(new / (old + 1e-300))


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
