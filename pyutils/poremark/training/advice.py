"""What to tell the user when the data was too little, or training did not help."""

import math

# A round figure under the 2,004 chunks that lifted fast v3.4 on held-out reads.
ENOUGH_CHUNKS = 2000


def more_signal(chunks: int, reads: int, wanted: int = ENOUGH_CHUNKS) -> str:
    """How much signal gives the `wanted` chunks, if so many reads gave so many. Bonito's folders count no reads."""
    factor = wanted / chunks
    in_reads = f" (about {_round_up(reads * (factor - 1)):,} more reads like these {reads:,})" if reads else ""
    times = f"{math.ceil(10 * factor) / 10:g}" if factor < 10 else f"{_round_up(factor):,}"
    return f"give at least {times} times as much signal{in_reads}, to reach {wanted:,} chunks"


def training_advice(chunks: int, reads: int, improved: bool, rate_was_given: bool) -> str | None:
    """One or two sentences, or None for a model that improved on enough data."""
    sentences = []
    if chunks < ENOUGH_CHUNKS:
        purpose = "a surer gain" if improved else "a fair trial"
        sentences.append(f"Training had only {chunks:,} chunks; for {purpose}, {more_signal(chunks, reads)}.")
    if not improved and rate_was_given:
        sentences.append("Leave the learning rate unset, so that poremark chooses one for this model and data.")
    elif not improved and not sentences:
        sentences.append(f"No learning rate improved on the parent with {chunks:,} chunks, so keep the parent.")
        sentences.append("Check that the reference is right before trying several times as much signal.")
    return " ".join(sentences) or None


def _round_up(count: float) -> int:
    """To two significant figures."""
    unit = 10 ** max(0, len(str(int(count))) - 2)
    return math.ceil(count / unit) * unit
