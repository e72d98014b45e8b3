"""`poremark-estimate`: what a run will draw and what it will cost, from its plan and the sizes of its inputs."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from poremark.formats.draw_record import bases_text
from poremark.planning.amounts import Amount, amount_of
from poremark.planning.costs import Cost, Costing, slowness
from poremark.planning.draws import plan_draws
from poremark.planning.input_sizes import Listings, measure_inputs
from poremark.planning.jobs import Plan
from poremark.support.outputs import atomic_folder


class Total(BaseModel):
    """Of one stage, or of the run. The CPU hours include each task's start-up."""

    tasks: int
    cpu_hours: float
    gpu_hours: float
    work_bytes: int
    outdir_bytes: int

    @classmethod
    def of(cls, costs: Sequence[Cost], cpu_slowness: float) -> "Total":
        return cls(
            tasks=sum(cost.tasks for cost in costs),
            cpu_hours=sum(cost.all_cpu_seconds(cpu_slowness) for cost in costs) / 3600,
            gpu_hours=sum(cost.gpu_seconds for cost in costs) / 3600,
            work_bytes=round(sum(cost.work_bytes for cost in costs)),
            outdir_bytes=round(sum(cost.published for cost in costs)),
        )


def write_estimate(plan_path: Path, listings_path: Path, staged: Sequence[Path], output: Path, threads: int) -> None:
    """Writes the tasks of the draw to `draws.json`, and the estimate to `estimate.txt`."""
    plan = Plan.model_validate_json(plan_path.read_bytes())
    sizes = measure_inputs(Listings.model_validate_json(listings_path.read_bytes()), staged, threads)
    draws = plan_draws(plan, sizes)
    amounts = {sample.id: amount_of(sample, plan, sizes, draws) for sample in plan.samples}
    costs, cpu_slowness = list(Costing(plan, sizes, draws, amounts)), slowness()
    lines = [
        *_table(_sample_rows(plan, amounts)),
        "",
        *_table(_stage_rows(costs, cpu_slowness)),
        "",
        *_summary(plan, Total.of(costs, cpu_slowness)),
    ]
    with atomic_folder(output, "estimate") as folder:
        (folder / "draws.json").write_text(draws.model_dump_json(), encoding="utf-8")
        (folder / "estimate.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _sample_rows(plan: Plan, amounts: Mapping[str, Amount]) -> Iterator[list[str]]:
    yield ["Sample", "Reads", "Bases", "Reads drawn", "Bases drawn", "Tested", "Trained on"]
    for sample in plan.samples:
        amount = amounts[sample.id]
        yield [
            sample.name,
            _count_text(amount.available_reads),
            bases_text(amount.available),
            _count_text(amount.drawn_reads),
            *(bases_text(bases) if bases else "-" for bases in (amount.drawn, amount.tested, amount.trained)),
        ]


def _stage_rows(costs: Sequence[Cost], cpu_slowness: float) -> Iterator[list[str]]:
    yield ["Stage", "Tasks", "CPU time", "GPU time", "Work folder"]
    for stage in dict.fromkeys(cost.stage for cost in costs):
        total = Total.of([cost for cost in costs if cost.stage == stage], cpu_slowness)
        times = (_time_text(hours) if hours else "-" for hours in (total.cpu_hours, total.gpu_hours))
        yield [stage, f"{total.tasks:,}", *times, _bytes_text(total.work_bytes)]


def _summary(plan: Plan, total: Total) -> Iterator[str]:
    gpu = f" and {total.gpu_hours:.2g} GPU hours" if total.gpu_hours else ""
    yield (
        f"Estimate: {total.tasks:,} tasks, {float(f'{total.cpu_hours:.2g}'):g} CPU hours{gpu}. "
        f"Disk space: {_bytes_text(total.work_bytes + total.outdir_bytes)}, "
        f"of which {_bytes_text(total.work_bytes)} in the work folder."
    )
    if any(source.barcodes for source in plan.sources):
        yield "The barcodes are taken to share their run evenly."
    if total.gpu_hours or any(job.external for job in plan.basecallers):
        yield "The times for a GPU, and for other programs' basecalling, are only rough guides."


def _table(rows: Iterator[list[str]]) -> list[str]:
    cells = list(rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells]


def _count_text(count: float) -> str:
    return f"{float(f'{count:.3g}'):,.0f}"


def _time_text(hours: float) -> str:
    return f"{hours:,.1f} h" if hours >= 1 else f"{60 * hours:.0f} min" if hours >= 1 / 30 else f"{3600 * hours:.0f} s"


def _bytes_text(size: float) -> str:
    return bases_text(max(size, 1000)).replace("b", "B")
