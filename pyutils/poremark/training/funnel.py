"""How many reads and chunks each rule removed, summed over the summaries of chunk folders."""

from collections.abc import Sequence

from poremark.formats.results import Summary
from poremark.support.errors import InputError
from poremark.training.advice import ENOUGH_CHUNKS, more_signal
from poremark.training.labels import CHUNK_RULES, READ_RULES


def total_funnel(summaries: Sequence[Summary]) -> Summary:
    counts = {
        key: sum(summary[key] for summary in summaries) for key in ("reads", "training_chunks", "validation_chunks")
    }
    rules = {"removed_reads": READ_RULES, "removed_chunks": CHUNK_RULES}
    # Chunks of earlier releases, and Bonito's, do not say.
    counts["truth"] = next(
        (summary["reference"].get("truth") for summary in summaries if summary.get("reference")), None
    )
    return counts | {
        key: {rule: sum(summary[key][rule] for summary in summaries) for rule in rules[key]} for key in rules
    }


def describe_funnel(summaries: Sequence[Summary]) -> str:
    total = total_funnel(summaries)
    kept = total["training_chunks"] + total["validation_chunks"]
    lines = [(total["reads"], "reads")]
    lines += [(-count, f"{rule} ({READ_RULES[rule]})") for rule, count in total["removed_reads"].items()]
    lines += [(kept + sum(total["removed_chunks"].values()), "chunks cut from the rest")]
    lines += [(-count, f"{rule} ({CHUNK_RULES[rule]})") for rule, count in total["removed_chunks"].items()]
    lines += [(total["training_chunks"], "training chunks"), (total["validation_chunks"], "validation chunks")]
    return "\n".join(f"{count:>12,}  {text}" for count, text in lines)


def require_enough_chunks(summaries: Sequence[Summary], needed: int, source: object) -> None:
    """Names the rule that took the largest share of what reached it."""
    total = total_funnel(summaries)
    kept = total["training_chunks"] + total["validation_chunks"]
    if kept >= needed:
        return
    cut = kept + sum(total["removed_chunks"].values())
    losses = [
        (count / max(1, total["reads"]), count, "reads", rule, READ_RULES[rule])
        for rule, count in total["removed_reads"].items()
    ]
    losses += [
        (count / max(1, cut), count, "chunks", rule, CHUNK_RULES[rule])
        for rule, count in total["removed_chunks"].items()
    ]
    share, count, unit, rule, meaning = max(losses)
    cause = more_signal(kept, total["reads"], max(needed, ENOUGH_CHUNKS)) if kept else "give more signal"
    if share > 0.2:
        cause = f"the rule '{rule}' ({meaning}) removed {count:,} {unit} ({share:.0%})" + f"; {cause}" * bool(kept)
    raise InputError(f"{source}: only {kept:,} chunks are left and {needed:,} are needed; {cause}")
